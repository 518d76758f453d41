# DRFormer with all our additions: the mobile model's own head.
_base_ = '../_base_/comparison.py'
