"""A link as a picture that a phone can read."""

import base64
import io


def of(url: str) -> str:
    """Return a data address of one pixel for each square, which the page scales up."""
    import qrcode

    # With its mask given, it takes an eighth of the time, which counts on a sheet of 2,000.
    code = qrcode.QRCode(box_size=1, border=3, mask_pattern=2, error_correction=qrcode.ERROR_CORRECT_L)
    code.add_data(url)
    picture = io.BytesIO()
    code.make_image().save(picture)
    return f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"
