"""Small PDF files."""


def lines(*texts):
    return "BT /F 12 Tf 20 TL 50 700 Td " + " ".join(f"({text}) '" for text in texts) + " ET"


def make_pdf(*pages, trailer="", field=""):
    """PDFium rebuilds the table of offsets that this leaves out."""
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    form = "/AcroForm << /Fields [3 0 R] >>" if field else ""
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {form} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        f"<< /Type /Annot /Subtype /Widget /FT /Tx /Rect [9 9 99 29] {field} >>",
    ]
    for page in pages:
        objects.append(
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents {len(objects) + 2} 0 R"
            " /Resources << /Font << /F << /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
            f" /Annots [{'3 0 R' if field else ''}] >>"
        )
        objects.append(f"<< /Length {len(page)} >>\nstream\n{page}\nendstream")
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R {trailer} >>\n%%EOF".encode()
