Collections:
  - Name: DRFormer
    README: docs/methods.md
    Paper:
      Title: Dynamic Relation Transformer for Contextual Text Block Detection
  - Name: CUTE
    README: docs/methods.md
    Paper:
      Title: Contextual Text Block Detection towards Scene Text Understanding
  - Name: Linker
    README: docs/model_card.md
  - Name: Roles
    README: docs/structure.md
  - Name: Comparison
    README: docs/results.md
  - Name: Pipelines
    README: docs/pipelines.md

Models:
  - Name: drformer_r50_ctw_baseline
    In Collection: DRFormer
    Config: configs/ablations/drformer_r50_ctw_baseline.py
  - Name: drformer_r50_ctw_caf
    In Collection: DRFormer
    Config: configs/ablations/drformer_r50_ctw_caf.py
  - Name: drformer_r50_ctw_dgsr
    In Collection: DRFormer
    Config: configs/ablations/drformer_r50_ctw_dgsr.py
  - Name: drformer_tiny_geometry
    In Collection: DRFormer
    Config: configs/ablations/drformer_tiny_geometry.py
  - Name: dq_detr_r50_ctw
    In Collection: DRFormer
    Config: configs/dq_detr_r50_ctw.py
  - Name: dq_detr_r50_rects
    In Collection: DRFormer
    Config: configs/dq_detr_r50_rects.py
  - Name: drformer_r50_ctw
    In Collection: DRFormer
    Config: configs/drformer_r50_ctw.py
  - Name: drformer_r50_ctw_cached
    In Collection: DRFormer
    Config: configs/drformer_r50_ctw_cached.py
  - Name: drformer_r50_rects
    In Collection: DRFormer
    Config: configs/drformer_r50_rects.py
  - Name: drformer_tiny
    In Collection: DRFormer
    Config: configs/drformer_tiny.py
  - Name: drformer_tiny_scenes
    In Collection: DRFormer
    Config: configs/drformer_tiny_scenes.py
  - Name: drformer_r50_ctw_rasa
    In Collection: DRFormer
    Config: configs/ablations/drformer_r50_ctw_rasa.py
  - Name: mobile_lines
    In Collection: DRFormer
    Config: configs/mobile/mobile_lines.py
  - Name: mobile_train
    In Collection: DRFormer
    Config: configs/mobile/mobile_train.py
  - Name: drformer_mobile
    In Collection: DRFormer
    Config: configs/drformer_mobile.py
    # Bundled weights end in `/.`: see ctbd_mm/engine/mim_download.py.
    Weights: ctbd_mm/weights/drformer_mobile.safetensors/.
    README: docs/drformer_mobile.md
    Results:
      - Task: Contextual Text Block Detection
        Dataset: Total-Text with model-labelled blocks
        Metrics:
          unit_F1: 81.7
          LA: 63.7
          LC: 55.3
          GA: 40.8
          block_F1: 42.5
  - Name: drformer_r50_ctw_additions
    In Collection: DRFormer
    Config: configs/ablations/drformer_r50_ctw_additions.py
  - Name: cute_r101_ctw
    In Collection: CUTE
    Config: configs/cute_r101_ctw.py
  - Name: cute_r101_rects
    In Collection: CUTE
    Config: configs/cute_r101_rects.py
  - Name: cute_r50_ctw
    In Collection: CUTE
    Config: configs/cute_r50_ctw.py
  - Name: cute_r50_rects
    In Collection: CUTE
    Config: configs/cute_r50_rects.py
  - Name: cute_tiny
    In Collection: CUTE
    Config: configs/cute_tiny.py
  - Name: detr_r101_ctw
    In Collection: CUTE
    Config: configs/detr_r101_ctw.py
  - Name: detr_r101_rects
    In Collection: CUTE
    Config: configs/detr_r101_rects.py
  - Name: detr_r50_ctw
    In Collection: CUTE
    Config: configs/detr_r50_ctw.py
  - Name: detr_r50_rects
    In Collection: CUTE
    Config: configs/detr_r50_rects.py
  - Name: cute_r50_ctw_dims256
    In Collection: CUTE
    Config: configs/ablations/cute_r50_ctw_dims256.py
  - Name: cute_r50_ctw_dims64
    In Collection: CUTE
    Config: configs/ablations/cute_r50_ctw_dims64.py
  - Name: cute_r50_ctw_layers1
    In Collection: CUTE
    Config: configs/ablations/cute_r50_ctw_layers1.py
  - Name: cute_r50_ctw_layers3
    In Collection: CUTE
    Config: configs/ablations/cute_r50_ctw_layers3.py
  - Name: cute_r50_ctw_layers9
    In Collection: CUTE
    Config: configs/ablations/cute_r50_ctw_layers9.py
  - Name: cute_r50_ctw_dims128
    In Collection: CUTE
    Config: configs/ablations/cute_r50_ctw_dims128.py
  - Name: linker_finetune
    In Collection: Linker
    Config: configs/linker_finetune.py
  - Name: linker_pretrain
    In Collection: Linker
    Config: configs/linker_pretrain.py
  - Name: linker_train
    In Collection: Linker
    Config: configs/linker_train.py
  - Name: linker_final
    In Collection: Linker
    Config: configs/linker_final.py
  - Name: linker_pages
    In Collection: Linker
    Config: configs/linker_pages.py
  - Name: linker_order
    In Collection: Linker
    Config: configs/linker_order.py
  - Name: compare_baseline
    In Collection: Comparison
    Config: configs/comparison/compare_baseline.py
  - Name: compare_caf
    In Collection: Comparison
    Config: configs/comparison/compare_caf.py
  - Name: compare_cute
    In Collection: Comparison
    Config: configs/comparison/compare_cute.py
  - Name: compare_cute_feature
    In Collection: Comparison
    Config: configs/comparison/compare_cute_feature.py
  - Name: compare_cute_feature_index
    In Collection: Comparison
    Config: configs/comparison/compare_cute_feature_index.py
  - Name: compare_cute_feature_spatial
    In Collection: Comparison
    Config: configs/comparison/compare_cute_feature_spatial.py
  - Name: compare_cute_index_spatial
    In Collection: Comparison
    Config: configs/comparison/compare_cute_index_spatial.py
  - Name: compare_dgsr
    In Collection: Comparison
    Config: configs/comparison/compare_dgsr.py
  - Name: compare_drformer
    In Collection: Comparison
    Config: configs/comparison/compare_drformer.py
  - Name: compare_linker
    In Collection: Comparison
    Config: configs/comparison/compare_linker.py
  - Name: mean_shift
    In Collection: Comparison
    Config: configs/mean_shift.py
  - Name: compare_additions
    In Collection: Comparison
    Config: configs/comparison/compare_additions.py
  - Name: compare_craft
    In Collection: Comparison
    Config: configs/comparison/compare_craft.py
  - Name: compare_link
    In Collection: Comparison
    Config: configs/comparison/compare_link.py
  - Name: compare_prune_last
    In Collection: Comparison
    Config: configs/comparison/compare_prune_last.py
  - Name: craft_r101_rects
    In Collection: Comparison
    Config: configs/craft_r101_rects.py
  - Name: craft_r50_rects
    In Collection: Comparison
    Config: configs/craft_r50_rects.py
  - Name: craft_tiny
    In Collection: Comparison
    Config: configs/craft_tiny.py
  - Name: link_r101_ctw
    In Collection: Comparison
    Config: configs/link_r101_ctw.py
  - Name: link_r101_rects
    In Collection: Comparison
    Config: configs/link_r101_rects.py
  - Name: link_r50_ctw
    In Collection: Comparison
    Config: configs/link_r50_ctw.py
  - Name: link_r50_rects
    In Collection: Comparison
    Config: configs/link_r50_rects.py
  - Name: link_tiny
    In Collection: Comparison
    Config: configs/link_tiny.py
  - Name: dbnet_cute
    In Collection: Pipelines
    Config: configs/pipelines/dbnet_cute.py
  - Name: dbnet_linker
    In Collection: Pipelines
    Config: configs/pipelines/dbnet_linker.py
  - Name: dbnet_small
    In Collection: Pipelines
    Config: configs/pipelines/dbnet_small.py
  - Name: dbnet_small_cute
    In Collection: Pipelines
    Config: configs/pipelines/dbnet_small_cute.py
  - Name: fcenet_drformer
    In Collection: Pipelines
    Config: configs/pipelines/fcenet_drformer.py
  - Name: roles_train
    In Collection: Roles
    Config: configs/roles_train.py
    Weights: ctbd_mm/weights/roles.safetensors/.
  - Name: roles_finetune
    In Collection: Roles
    Config: configs/roles_finetune.py
  - Name: roles_finetune_pdf
    In Collection: Roles
    Config: configs/roles_finetune_pdf.py
