"""Tables, the regression gate, figures and the HTML page, all from stored results alone."""
