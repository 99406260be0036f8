"""Time the reading of one table of texts as CSV, Parquet and Excel."""

import argparse
import tempfile
import time
from pathlib import Path

from hf_w2fgn.corpus.texts import read_texts


def main() -> None:
    import pyarrow.csv
    import pyarrow.parquet
    import xlsxwriter

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    numbers = range(parser.parse_args().rows)
    texts = [f"Patient {number} took aspirin for a headache." for number in numbers]
    with tempfile.TemporaryDirectory() as name:
        folder, table = Path(name), pyarrow.table({"id": numbers, "text": texts})
        pyarrow.csv.write_csv(table, folder / "notes.csv")
        pyarrow.parquet.write_table(table, folder / "notes.parquet")
        with xlsxwriter.Workbook(folder / "notes.xlsx", {"constant_memory": True}) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate([("id", "text"), *enumerate(texts)]):
                sheet.write_row(number, 0, row)
        for path in sorted(folder.iterdir()):
            wall, cpu = time.perf_counter(), time.process_time()
            count = sum(1 for _ in read_texts(str(path)))
            print(
                f"{path.name}: {count} texts, {time.process_time() - cpu:.1f} CPU s, {time.perf_counter() - wall:.1f} s"
            )


if __name__ == "__main__":
    main()
