import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafcore.taxa import Taxon, folder_class, is_doubtful, parse_name

ROBUR = "Quercus robur"


@pytest.mark.parametrize(
    "text",
    [
        *("Quercus robur L.", "quercus  robur", "Quercus_robur", "Quercus_Robur", " Quercus\xa0robur\u200b "),
        *("QUERCUS ROBUR", "QUERCUS ROBUR L.", "Quercus robur L", "Quercus robur Linnaeus, 1753"),
        *(
            "Quercus robur (L.) J. Presl",
            "Quercus robur (Thunb. ex A.Murr.) Koidz.",
            "Quercus robur Hook. f.",
        ),
        *("Quercus robur Hook.f. & Thomson", "Quercus robur F. Muell.", "Quercus robur Á.Löve & D.Löve"),
        *("Quercus robur auct. non L.", "Quercus robur (Fortune) Carr.", "Quercus robur de Wild."),
        *("Quercus robur Humb., Bonpl. & Kunth", "Quercus robur L.f.", "Quercus robur d'Urv."),
        *("Quercus robur (Thunb.) Sweet", "Quercus robur A. Gray", "Quercus robur Siebold et Zucc."),
    ],
)
def test_spellings_of_one_species_agree(text):
    assert parse_name(text) == Taxon(ROBUR, ROBUR, "Quercus", True)
    assert folder_class(text) == ROBUR


@pytest.mark.parametrize(
    ("text", "name", "species", "genus"),
    [
        ("Quercus robur Urbina", ROBUR, ROBUR, "Quercus"),
        ("<i>Quercus robur</i>&nbsp;L.", ROBUR, ROBUR, "Quercus"),
        ("*Quercus robur* L.\0", ROBUR, ROBUR, "Quercus"),
        ("Quercus robur s.l.", ROBUR, ROBUR, "Quercus"),
        ("Quercus robur agg.", ROBUR, ROBUR, "Quercus"),
        ("Quercus robur sp. nov.", ROBUR, ROBUR, "Quercus"),
        ("Quercus (Lepidobalanus) robur", ROBUR, ROBUR, "Quercus"),
        ("Quercus robur ssp.brutia (Ten.) O.Schwarz", f"{ROBUR} subsp. brutia", ROBUR, "Quercus"),
        ("Quercus robur Lindl. var. tardiva auct.", f"{ROBUR} var. tardiva", ROBUR, "Quercus"),
        ("Quercus robur L. f. fastigiata", f"{ROBUR} f. fastigiata", ROBUR, "Quercus"),
        ("Quercus robur Hook. f. var. alba", f"{ROBUR} var. alba", ROBUR, "Quercus"),
        ("Quercus robur Hook. f. ex Benth.", ROBUR, ROBUR, "Quercus"),
        ("Quercus robur subspecies robur forma alba", f"{ROBUR} subsp. robur f. alba", ROBUR, "Quercus"),
        ("Quercus robur \u2018Green Pillar\u2019", f"{ROBUR} 'Green Pillar'", ROBUR, "Quercus"),
        ("Quercus robur cv. Fastigiata", f"{ROBUR} 'Fastigiata'", ROBUR, "Quercus"),
        ("Salix alba Sericea", "Salix alba Sericea", "Salix alba", "Salix"),
        ("Rosa 'Peace'", "Rosa 'Peace'", "Rosa 'Peace'", "Rosa"),
        ("Populus ×canadensis Moench", "Populus × canadensis", "Populus × canadensis", "Populus"),
        ("Prunus_X_Schmittii", "Prunus × schmittii", "Prunus × schmittii", "Prunus"),
        ("Quercus robur L. x Q. petraea Liebl.", f"{ROBUR} × petraea", f"{ROBUR} × petraea", "Quercus"),
        ("Quercus robur × Quercus petraea", f"{ROBUR} × petraea", f"{ROBUR} × petraea", "Quercus"),
        ("x Sorbopyrus auricularis", "× Sorbopyrus auricularis", "× Sorbopyrus auricularis", "× Sorbopyrus"),
        ("Xanthium xanthocarpum", "Xanthium xanthocarpum", "Xanthium xanthocarpum", "Xanthium"),
        ("Isoëtes lacustris", "Isoetes lacustris", "Isoetes lacustris", "Isoetes"),
        ("Capsella bursa-pastoris", "Capsella bursa-pastoris", "Capsella bursa-pastoris", "Capsella"),
        ("Q.robur", "Q. robur", "Q. robur", None),
        ("quercus", "Quercus", None, "Quercus"),
        ("Quercus sp.", "Quercus", None, "Quercus"),
        ("Quercus L.", "Quercus", None, "Quercus"),
        ("Lithocarpus Blume", "Lithocarpus", None, "Lithocarpus"),
        ("Pectocarya DC. ex Meisn.", "Pectocarya", None, "Pectocarya"),
        ("Quercus sp. 2", "Quercus sp. 2", None, "Quercus"),
        ("Taraxacum sect. Ruderalia Kirschner", "Taraxacum sect. Ruderalia", None, "Taraxacum"),
        ("FAGACEAE", "Fagaceae", None, None),
    ],
)
def test_a_name_is_cut_at_each_rank(text, name, species, genus):
    assert parse_name(text) == Taxon(name, species, genus, True)
    assert parse_name(name) == parse_name(text)


@pytest.mark.parametrize(
    "code", ["V01", "leaf1", "class 2", "class_2", "QURU", "AcRu", "12", "Type A", "银杏", "Дуб черешчатый"]
)
def test_a_code_passes_unchanged(code):
    assert parse_name(code) == Taxon(code, code, None, True)
    assert folder_class(code) == code


@pytest.mark.parametrize(
    ("text", "name"),
    [
        *((text, ROBUR) for text in ("Quercus cf. robur", "cf Quercus robur", "Quercus_aff_robur")),
        *((text, ROBUR) for text in ("Quercus robur?", "Quercus robur (?)", "Quercus cf.robur L.")),
        *((text, ROBUR) for text in ("Quercus sp. aff. robur", "Quercus robur vel aff.")),
        *(
            (f"{ROBUR}{rest}", ROBUR)
            for rest in (" / Salix alba", "/petraea", " or petraea", " L. + Q. ilex")
        ),
        *((f"{ROBUR}{rest}", ROBUR) for rest in (" & Salix alba", " L. & Salix alba L.", " and petraea")),
        *((text, "Acer") for text in ("Acer & Tilia", "Acer or Tilia")),
        *(
            (text, ROBUR)
            for text in (f"{ROBUR} (or ilex)", f"{ROBUR}, Quercus ilex", "Quercus Robur & Quercus Ilex")
        ),
        ("V01 / V02", "V01"),
        ("Fagaceae indet.", "Fagaceae"),
        *((text, "") for text in ("indet.", "Unknown", "", " - ", "NA", "n/a", "#N/A", "?", "sp.")),
    ],
)
def test_doubt_is_noticed(text, name):
    assert (parse_name(text).name, parse_name(text).certain) == (name, False)


def test_an_epithet_is_not_taken_for_doubt():
    assert parse_name("Dryopteris affinis").certain


def test_only_some_qualifiers_cast_doubt():
    assert all(map(is_doubtful, ["cf.", "aff. robur", "?", "uncertain"]))
    assert not any(map(is_doubtful, ["", "NA", "sp.", "s. l.", "sensu lato", "agg."]))


def test_distinct_folders_stay_distinct():
    folders = [
        *("Salix", "Salix sp", "Salix sp 1", "Salix sp. A", "Salix alba", "Salix alba Sericea"),
        *(
            "Salix alba Tristis",
            "Salix alba (dry)",
            "Salix alba (Dry)",
            "Salix alba L. Winter",
            "Salix alba 2",
        ),
        *("Salix alba Winter L.", "Salix cf alba", "Salix alba?", "Salix alba agg.", "Salix x alba"),
        *("Salix alba A.", "Salix alba B.", "Salix alba Mt. Fuji", "Salix alba f", "Salix alba x"),
        *("Salix alba Black & White", "Salix alba 2019", "Salix alba var", "Salix alba L. 2019"),
        *("Japanese maple", "Japanese maple red", "Japanese Maple Green", "Tomato___Late_blight"),
        *("Tomato___healthy", "unknown", "NA", "_", "?", " ", "x"),
    ]
    classes = [folder_class(folder) for folder in folders]
    assert [name for name in classes if classes.count(name) > 1] == []


@given(
    st.lists(st.sampled_from([*"×x()'?._,&", "Rosa", "alba", "L.", "f.", "cv.", "sp.", "cf.", "é", "sect."]))
)
def test_any_words_give_a_class_and_a_taxon(words):
    text = " ".join(words)
    assert folder_class(text)
    assert parse_name(text).name or not parse_name(text).certain


@pytest.mark.real_data
@pytest.mark.parametrize("collection", ["swedish", "flavia-grey", "uci", "silhouettes", "viola-sheets"])
def test_published_folders_stay_distinct(real_data, collection):
    folders = [folder.name for folder in (real_data / collection).iterdir()]
    assert len(set(map(folder_class, folders))) == len(set(map(parse_name, folders))) == len(folders)


@pytest.mark.real_data
def test_flavias_names_meet_its_folders(real_data):
    with (real_data / "flavia-species.csv").open(encoding="utf-8") as stream:
        species = {parse_name(row["scientificName"]).species for row in csv.DictReader(stream)}
    assert species == {folder_class(folder.name) for folder in (real_data / "flavia-grey").iterdir()}
