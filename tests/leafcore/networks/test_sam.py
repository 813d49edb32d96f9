import cv2
import numpy as np
import pytest

from leafcore.errors import RecipeError
from leafcore.networks.checkpoint import find_checkpoint
from leafcore.networks.sam.network import MODEL, SIDE, load_sam
from tests.support.plants import draw_shoot


@pytest.mark.weights
@pytest.mark.deep
def test_it_agrees_with_transformers():
    import torch
    from transformers import Sam2Config, Sam2Model

    checkpoint, rgb = find_checkpoint(MODEL), cv2.resize(draw_shoot(), (SIDE, SIDE))
    config = Sam2Config.from_pretrained(checkpoint.folder)
    config.vision_config.backbone_feature_sizes = [[SIDE // step] * 2 for step in (4, 8, 16)]
    config.prompt_encoder_config.image_size = SIDE
    mean, deviation = checkpoint.normalisation
    pixels = torch.tensor((rgb / 255 - mean) / deviation).permute(2, 0, 1)[None].float()
    with torch.no_grad():
        model = Sam2Model.from_pretrained(checkpoint.folder, config=config)
        theirs = model(pixels, input_points=torch.tensor([[[[430.0, 360.0]]]]), multimask_output=True)
    masks, overlaps = load_sam().look_at(rgb)(430, 360)
    assert masks == pytest.approx(theirs.pred_masks[0, 0].numpy(), abs=0.02)
    assert overlaps == pytest.approx(theirs.iou_scores[0, 0].numpy(), abs=0.001)
    assert 0.005 < (masks[overlaps.argmax()] > 0).mean() < 0.1


def test_a_folder_with_another_model_is_refused(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"model_type": "dinov2"}')
    (tmp_path / "model.safetensors").write_bytes(np.zeros(8).tobytes())
    monkeypatch.setenv("LEAFFLOW_SAM", str(tmp_path))
    with pytest.raises(RecipeError, match="no copy of facebook/sam2"):
        load_sam()
