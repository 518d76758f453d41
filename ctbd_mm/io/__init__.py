"""Input and output of OCR results, images and labels, without torch or OpenMMLab."""
