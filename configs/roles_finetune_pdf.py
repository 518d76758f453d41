"""Fine-tune the bundled role network on PDFs, so that it also learns from their fonts and tags."""

_base_ = ['roles_finetune.py']

pdfs = dict(_delete_=True, type='PdfRoleDataset')
train_dataloader = dict(
    dataset={**pdfs, 'pdf_dir': 'data/own/train', 'pipeline': [_base_.drop_evidence]}
)
val_dataloader = test_dataloader = dict(
    dataset={**pdfs, 'pdf_dir': 'data/own/val', 'test_mode': True}
)
