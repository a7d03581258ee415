"""The sections of the page. Each module's `blocks` yields paragraphs, tables and plots.

To add a section, write a module here, and add its title and name to `_MODULES` in report/page.py.
Its function `blocks(results)` yields paragraphs (`str`) and the blocks of report/blocks.py, all in
plain text. `results.rows(NAME)` gives a table as dictionaries, and `results.frame(NAME)` as a
frame. `first_rows` and `first_plots` keep a large study's page short. weak_scaling.py is an example
with a figure.

A section that yields nothing is left out. A study of only the user's own programs and bags also
leaves out the claims, the literature and the checks that could not be made.

Set no font smaller than 10 pt, which a phone shows as 10 pixels. Add the section's data to
tests/report/cluster.py, a made-up study that the tests open in Chromium, where they check every
figure for small, clipped and overlapping text.
"""
