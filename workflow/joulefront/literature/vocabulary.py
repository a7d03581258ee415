"""The namespaces of the graph, as plain strings, so that telling a format imports no rdflib."""

CITO = "http://purl.org/spar/cito/"
DATACITE = "http://purl.org/spar/datacite/"
DCT = "http://purl.org/dc/terms/"
FABIO = "http://purl.org/spar/fabio/"
FOAF = "http://xmlns.com/foaf/0.1/"
OWL = "http://www.w3.org/2002/07/owl#"
PRISM = "http://prismstandard.org/namespaces/basic/2.0/"
PROV = "http://www.w3.org/ns/prov#"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
SCHEMA = "https://schema.org/"
SKOS = "http://www.w3.org/2004/02/skos/core#"
XSD = "http://www.w3.org/2001/XMLSchema#"

SEMOPENALEX = "https://semopenalex.org/"
SOA = SEMOPENALEX + "ontology/"

# For terms and things that have no name elsewhere.
OWN = "urn:joulefront:"
SHORTENED = OWN + "hasShortened"  # from a work to dct:creator or schema:editor
UNCLEAR_NAME = OWN + "unclearName"  # in place of foaf:name, for what may be several names

PREFIXES = {
    "cito": CITO,
    "datacite": DATACITE,
    "dct": DCT,
    "fabio": FABIO,
    "foaf": FOAF,
    "jf": OWN,
    "owl": OWL,
    "prism": PRISM,
    "prov": PROV,
    "rdf": RDF,
    "schema": SCHEMA,
    "skos": SKOS,
    "soa": SOA,
    "xsd": XSD,
}
