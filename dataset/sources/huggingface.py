from boxwright.annotations.parser import Parser


class HuggingFaceParser(Parser):
    suffixes = (".parquet",)
    secondary = True
