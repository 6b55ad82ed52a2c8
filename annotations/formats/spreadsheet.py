from boxwright.annotations.parser import Parser


class SpreadsheetParser(Parser):
    suffixes = (".xlsx",)
    secondary = True
