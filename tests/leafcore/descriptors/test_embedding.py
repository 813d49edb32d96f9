import json
import pickle

import cv2
import numpy as np
import pytest

import leafcore
from leafcore.descriptors.embedding import Embedding
from leafcore.errors import RecipeError
from leafcore.images.drawing import draw_leaf
from leafcore.images.drawn_sheets import draw_sheet
from leafcore.networks.backbone import load_backbone
from leafcore.networks.checkpoint import find_checkpoint
from leafcore.networks.views import Canvas, View, cut_out
from leafcore.recipes import load_recipe, parse_recipe
from leafcore.specimen import Specimen
from tests.support.leaves import A, B, leaf
from tests.support.staging import PAPERS, Scene, drawn, stage

pytestmark = pytest.mark.weights

MODEL = "facebook/dinov2-small"
_TINY = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
_OTHERS = {
    "vit": _TINY | {"intermediate_size": 16},
    "dinov2_with_registers": _TINY,
    "resnet": {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]},
    "clip": {
        "vision_config": _TINY | {"intermediate_size": 16},
        "text_config": _TINY | {"intermediate_size": 16},
    },
}


@pytest.fixture(scope="module")
def reference():
    from transformers import AutoModel, BitImageProcessorPil

    folder = find_checkpoint(MODEL).folder
    processor = BitImageProcessorPil.from_pretrained(folder, do_resize=False, do_center_crop=False)
    model = AutoModel.from_pretrained(folder).requires_grad_(False)
    return model, lambda rgb: processor(rgb, return_tensors="pt").pixel_values


def standardised(tokens):
    tokens = np.asarray(tokens, float)
    return (tokens - tokens.mean(axis=-1, keepdims=True)) / np.sqrt(tokens.var(axis=-1, keepdims=True) + 1e-5)


def saved(folder, kind, **settings):
    import torch
    from transformers import AutoConfig, AutoModel

    torch.manual_seed(0)
    AutoModel.from_config(AutoConfig.for_model(kind, **settings)).save_pretrained(folder)
    return str(folder)


def distance(first, second):
    return np.linalg.norm(first - second)


@pytest.mark.deep
def test_a_full_canvas_gives_what_transformers_gives(reference):
    model, pixels = reference
    rgb = draw_leaf(A, 0, 112)[:84]
    (ours,) = load_backbone(find_checkpoint(MODEL)).run(
        [Canvas(rgb, np.full((84, 112), 255, np.uint8))], [6, 12]
    )
    theirs = model(pixels(rgb), output_hidden_states=True).hidden_states
    for tokens, layer in zip(ours, (6, 12), strict=True):
        assert np.vstack([tokens.summary, tokens.local]) == pytest.approx(
            standardised(theirs[layer][0]), abs=2e-3
        )


@pytest.mark.deep
def test_values_are_those_of_transformers_on_the_plants_patches_pooled_by_cover(reference):
    model, pixels = reference
    # An L of 24 patches, half of one of them bare, which fills the view inside its margin.
    mask = np.zeros((98, 98), bool)
    mask[:, :28] = mask[70:] = True
    mask[:14, 21:28] = False
    specimen = Specimen(np.random.default_rng(0).integers(0, 200, (98, 98, 3), np.uint8), mask)
    cover = np.pad(mask, 14).reshape(9, 14, 9, 14).mean(axis=(1, 3)).ravel()
    state = model.embeddings(pixels(View(size=126).render(cut_out(specimen), True).rgb))[
        :, [True, *(cover > 0)]
    ]
    for layer in model.encoder.layer:
        state = layer(state)
    first, *local = standardised(state[0])
    mean = np.average(local, axis=0, weights=cover[cover > 0])
    spread = np.sqrt(np.average((local - mean) ** 2, axis=0, weights=cover[cover > 0]))
    ours = Embedding(
        depths=[1], pools=["summary", "mean", "spread"], align=False, views=[View(size=126)]
    ).describe(specimen)
    assert ours == pytest.approx(np.concatenate([first, mean, spread]), abs=2e-3)


def ellipses():
    """Drawn here, so that the pinned values depend on nothing but the embedding."""
    y, x = np.mgrid[:300, :240]
    mask = (((x - y / 3 - 60) / 45) ** 2 + ((y - 150) / 130) ** 2 < 1) | (np.hypot(x - 190, y - 60) < 30)
    return Specimen(np.dstack([40 + x // 4, 90 + 40 * (y // 12 % 2), 30 + y // 8]).astype(np.uint8), mask)


@pytest.mark.parametrize(
    ("recipe", "pinned"),
    [
        (None, [-0.275, -0.988, -0.715, -0.025, 2.189, -1.728, -0.04, 0.404]),
        ("leaf-deep", [0.152, -0.742, -0.453, -1.195, 0.987, 0.173, -0.054, 0.832]),
        ("sheet", [-0.353, 0.249, -0.133, 0.515, 1.757, -1.116, -0.943, 0.308]),
    ],
)
def test_released_values_stay(recipe, pinned):
    embedding = load_recipe(recipe).descriptors["embedding"] if recipe else Embedding()
    first_sheet = {
        "rim": 0,
        "blend": False,
        "views": (View(patches=400), View(patches=400, turn=180, mirror=True)),
    }
    values = embedding.model_copy(
        update={"bfloat16": False} | (first_sheet if recipe == "sheet" else {})
    ).describe(ellipses())
    assert embedding.version == 1
    assert values[:: len(values) // 8 + 1] == pytest.approx(pinned, abs=0.01)


def test_a_row_does_not_depend_on_its_batch():
    specimens = [Specimen(*drawn(species, seed, 256)) for species, seed in [(A, 0), (B, 0), (A, 1), (A, 0)]]
    embedding = Embedding(views=[View(size=112)])
    alone = np.array([embedding.describe(specimen) for specimen in specimens])
    assert embedding.describe_batch(specimens) == pytest.approx(alone, abs=1e-3)


@pytest.mark.parametrize(("in_place", "share"), [(False, 0.6), (True, 0.75)])
def test_turning_a_leaf_and_changing_its_paper_matter_less_than_taking_another_leaf(in_place, share):
    scenes = [(0, Scene()), (0, Scene(PAPERS["pink"], angle=130)), (1, Scene())]
    photographs = [stage(*drawn(A, seed), scene)[0] for seed, scene in scenes]
    recipe = parse_recipe({"name": "deep", "size": 800, "descriptors": {"embedding": {"in_place": in_place}}})
    first, turned, sibling = leafcore.LeafFeatures(recipe).transform(photographs)
    assert distance(first, turned) < share * distance(first, sibling)


def test_a_sheets_features_are_the_plants_and_not_the_herbariums():
    sheets = [draw_sheet(A, 0, 0), draw_sheet(A, 0, 1), draw_sheet(A, 0, 2), draw_sheet(A, 1, 0)]
    dim = (0.8 * sheets[0]).astype(np.uint8)
    first, *remounted, sibling, dimmed = leafcore.LeafFeatures("sheet").transform([*sheets, dim])
    assert distance(first, dimmed) < 0.06 * distance(first, sibling)
    # Darker paper is taken for less light, which costs a little here.
    for features in remounted:
        assert distance(first, features) < 0.2 * distance(first, sibling)


@pytest.mark.real_data
def test_remounting_a_real_plant_leaves_its_features(real_data):
    paths = [real_data / f"masked-sheets/images/{name}.jpg" for name in ("19956", "109601")]
    original = cv2.imread(str(paths[0]))[..., ::-1]
    # Another herbarium's label and stamp, on browner paper.
    changed = original.copy()
    bare = cv2.dilate(cv2.imread(str(real_data / "masked-sheets/masks/19956.png"), 0), np.ones((3, 3))) == 0
    changed[bare] = changed[bare] * (1, 0.92, 0.8)
    changed[810:990, 400:650] = draw_sheet(A, 0)[785:965, 415:665]
    changed[690:800, 520:630] = draw_sheet(A, 0, 1)[35:145, 510:620]
    first, remounted, other = leafcore.LeafFeatures("sheet").transform([original, changed, paths[1]])
    assert distance(first, remounted) < 0.2 * distance(first, other)


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (3, 2)])
def test_a_speck_or_a_hair_gives_finite_values(shape):
    specimen = Specimen(np.zeros((*shape, 3), np.uint8), np.ones(shape, bool))
    assert np.isfinite(Embedding(views=[View(size=70), View(patches=16)]).describe(specimen)).all()


@pytest.mark.parametrize("kind", _OTHERS)
@pytest.mark.deep
def test_other_architectures_work_from_a_folder(kind, tmp_path):
    views = [View(size=224), View(patches=400)]
    embedding = Embedding(model=saved(tmp_path, kind, **_OTHERS[kind]), views=views)
    rows = embedding.describe_batch([Specimen(*drawn(species, 0, 256)) for species in (A, B, A)])
    assert rows.shape == (3, len(embedding.columns()))
    assert distance(rows[0], rows[2]) < 1e-3 * distance(rows[0], rows[1])


def test_a_model_is_loaded_once():
    assert load_backbone(find_checkpoint(MODEL)) is load_backbone(find_checkpoint(MODEL))


@pytest.mark.deep
def test_a_model_for_text_is_refused(tmp_path):
    model = saved(tmp_path, "bert", **_TINY, intermediate_size=16, vocab_size=10)
    with pytest.raises(RecipeError, match="cannot embed images"):
        Embedding(model=model).columns()


@pytest.mark.parametrize(
    ("damage", "cause"), [("cut short", "cannot be loaded"), ("a layer", "has no weights for")]
)
@pytest.mark.deep
def test_damaged_weights_are_the_recipes_fault_and_not_an_images(tmp_path, damage, cause):
    model = saved(tmp_path, "dinov2", **_TINY)
    config, weights = tmp_path / "config.json", tmp_path / "model.safetensors"
    if damage == "cut short":
        weights.write_bytes(weights.read_bytes()[:5000])
    else:
        deeper = {"num_hidden_layers": 3, "out_features": None, "out_indices": None, "stage_names": None}
        config.write_text(json.dumps(json.loads(config.read_text()) | deeper))
    recipe = parse_recipe({"name": "mine", "descriptors": {"embedding": {"model": model}}})
    with pytest.raises(RecipeError, match=cause):
        leafcore.LeafFeatures(recipe).transform([leaf(A, 0)])


@pytest.mark.deep
def test_a_worker_with_other_weights_under_the_same_name_refuses(tmp_path):
    model = saved(tmp_path, "dinov2", **_TINY)
    recipe = parse_recipe({"name": "mine", "descriptors": {"embedding": {"model": model}}})
    assert recipe.fingerprint
    sent = pickle.dumps(recipe)
    saved(tmp_path, "dinov2", **_TINY, mlp_ratio=2)
    with pytest.raises(RecipeError, match="not the one that this run began with"):
        leafcore.LeafFeatures(pickle.loads(sent)).transform([leaf(A, 0)])
