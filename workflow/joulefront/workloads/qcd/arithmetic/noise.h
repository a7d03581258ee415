/* Random numbers that depend on a seed and a site alone. Scalar; needs log, sqrt, sin, cos. */

typedef struct { unsigned word[4]; } random_bits;

/* Philox4x32-10 (Salmon et al., SC11), counting (site, draw, stream) under the key `seed`. */
INLINE random_bits philox(long seed, long stream, long site, long draw)
{
    unsigned a = site, b = site >> 32, c = draw, d = stream, key0 = seed, key1 = seed >> 32;
    EACH(round, 10) {
        const unsigned long long p = 0xD2511F53ull * a, q = 0xCD9E8D57ull * c;
        a = q >> 32 ^ b ^ key0, b = q, c = p >> 32 ^ d ^ key1, d = p;
        key0 += 0x9E3779B9, key1 += 0xBB67AE85;
    }
    const random_bits bits = {{a, b, c, d}};
    return bits;
}

/* In (-1, 1). */
INLINE double uniform(unsigned word) { return ((int)word + 0.5) / 2147483648.0; }

/* A complex number with the density exp(-|z|^2), by Box and Muller. */
INLINE void gaussian_pair(random_bits bits, double *re, double *im)
{
    const double share = (bits.word[0] + (bits.word[1] + 0.5) / 4294967296.0) / 4294967296.0;
    const double radius = sqrt(-log(share)), angle = 3.141592653589793 * uniform(bits.word[2]);
    *re = radius * cos(angle);
    *im = radius * sin(angle);
}
