"""Barcode labels, drawn and laid on a picture."""

import cv2
import numpy as np
import zxingcpp

_DRAWN = 8  # Pixels to a module, before the label is reduced.


def with_barcode(picture, text, symbology="Code128", centre=None, module=3.0, degrees=0.0):
    """A copy of an RGB `picture` with a printed label. Its narrowest bar is `module` pixels wide."""
    code = np.array(
        zxingcpp.create_barcode(text, getattr(zxingcpp.BarcodeFormat, symbology)).to_image(scale=_DRAWN)
    )
    if code.shape[1] > 1.3 * code.shape[0] and symbology != "DataMatrix":
        code = np.repeat(code[len(code) // 2][None], 28 * _DRAWN, axis=0)
    label = np.pad(code, ((10 * _DRAWN,) * 2, (2 * _DRAWN,) * 2), constant_values=255)
    for line, y in (("HERBARIUM", 8 * _DRAWN), (text[:20], len(label) - 2 * _DRAWN)):
        cv2.putText(label, line, (4 * _DRAWN, y), cv2.FONT_HERSHEY_SIMPLEX, 1.8, 0, 4)
    label = cv2.GaussianBlur(cv2.convertScaleAbs(label, alpha=0.8, beta=35), (0, 0), 0.6 * _DRAWN / module)
    height, width = picture.shape[:2]
    middle = label.shape[1] / 2, label.shape[0] / 2
    placing = cv2.getRotationMatrix2D(middle, degrees, module / _DRAWN)
    placing[:, 2] += np.subtract(centre or (0.25 * width, 0.92 * height), middle)
    laid = picture.copy()
    return cv2.warpAffine(
        np.dstack([label] * 3), placing, (width, height), laid, borderMode=cv2.BORDER_TRANSPARENT
    )
