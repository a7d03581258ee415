"""The sections of the page. Each module's `blocks` yields paragraphs, tables and plots."""
