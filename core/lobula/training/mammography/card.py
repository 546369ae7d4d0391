"""The bundled mammogram model's card."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lobula.io.image import Image
from lobula.models.archive import Model
from lobula.models.card import ModelCard
from lobula.models.malignancy.model import PREVALENCE_NOTE, TASK
from lobula.models.mammography.descriptors import IMAGE_SHAPE, MARGIN, SHAPE
from lobula.training.encoder.export import CARD as ENCODER_CARD
from lobula.training.evaluation.label_metrics import format_interval
from lobula.training.mammography.film_training import WEIGHTS
from lobula.training.mammography.samples import DIGITAL, FILM, PUBLISHED
from lobula.training.networks.backbone import WEIGHTS_CREDIT

VERSION = "1.0"
MIN_KAPPA = 0.4  # Below this, in cross-validation, no margin is suggested.

_SUMMARY = (
    "Estimates how likely an outlined mass on a mammogram is to be malignant, from the image and, "
    "if it is known, the patient's age. The outline only says where to look. The figure assumes "
    "that one in three such masses is a cancer. Where cancer is rarer, as in screening, the true "
    "chance is lower. The model also suggests the mass's shape and margin. An AUC of 0.5 is "
    "guessing and 1 is perfect; brackets hold 95% intervals."
)
_LIMITS = (
    "A low figure does not exclude cancer: circumscribed cancers can score like fibroadenomas. The "
    "model has not been tested at a hospital outside its two data sets. It knows nothing of the "
    "mass's size, its growth or the other breast. It is not for calcifications alone, "
    "tomosynthesis or contrast-enhanced images. The effect of age was measured in China, on "
    "patients who were mostly younger than a screening population."
)
_CREDIT = (
    "CBIS-DDSM (CC BY 3.0): Lee RS et al. A curated mammography data set for use in computer-aided "
    "detection and diagnosis research. Sci Data 2017;4:170177. doi:10.7937/K9/TCIA.2016.7O02S9CY",
    "TOMPEI-CMMD (CC BY 4.0): Kashiwada Y et al. TCIA 2025. doi:10.7937/WEZW-BH22; based on CMMD: "
    "Cui C et al. TCIA 2021. doi:10.7937/tcia.eqde-4b16",
    "Examples of input to decline: BUS-BRA (Gómez-Flores W et al. Med Phys 2024;51:3110. "
    "doi:10.1002/mp.16812) and scikit-image's sample images",
    *ENCODER_CARD.credit,
    WEIGHTS_CREDIT[WEIGHTS],
)


def add_card(
    model: Model,
    report: Mapping[str, Any],
    settings: Mapping[str, Any],
    training_images: Sequence[Image],
) -> Model:
    """Return `model` with its full card, and without the margin if that is under `MIN_KAPPA`."""
    malignancy, test = report["malignancy"], report["test split"]
    film, digital = report["film training set"], malignancy[DIGITAL]
    changes = [
        entry["mean_change"][0] for entry in report["redrawn"].values() if isinstance(entry, dict)
    ]
    figures = {
        "AUC on digital mammograms of unseen patients (CMMD, five folds)": digital["auc"],
        "The same, with the patient's age": malignancy[f"{DIGITAL}, with age"]["auc"],
        "AUC on film (CBIS-DDSM's test split)": test["malignancy"]["auc"],
        "AUC on CMMD when trained on film alone": malignancy[f"{DIGITAL}, trained on {FILM} only"][
            "auc"
        ],
        "Shape kappa from outline and image (CMMD, three classes)": report[SHAPE][PUBLISHED][
            "kappa"
        ],
        "Shape kappa from the image alone (film, four classes)": test[IMAGE_SHAPE]["kappa"],
        "Margin kappa (film: circumscribed, spiculated or other)": test[MARGIN]["kappa"],
    }
    low_count = digital["cancers_under_5_and_10_percent"][1]
    figure_texts = {name: format_interval(value) for name, value in figures.items()} | {
        "Cancers in CMMD that scored under 10%": f"{low_count} of {digital['cancer_count']}",
        "Mean change in probability under the worst simulated redrawing": f"{max(changes):.3f}",
    }
    settings = {
        **model.card.settings,
        **settings,
        "limits": _LIMITS,
        PREVALENCE_NOTE: "Assumes that one in three such masses is a cancer.",
    }
    for name in (IMAGE_SHAPE, MARGIN):
        accuracy = test[name]["accuracy"][0]
        reason = (
            f"From the image. In a test on film it matched the radiologist {accuracy:.0%} "
            "of the time."
        )
        settings[name] = {**settings[name], "reason": reason}
    networks = dict(model.networks)
    if report[MARGIN]["kappa"][0] < MIN_KAPPA:
        del networks[MARGIN], settings[MARGIN]
    card = ModelCard(
        "Lobula mammogram malignancy",
        VERSION,
        TASK,
        "mammography",
        summary=_SUMMARY,
        data=(
            f"{film['count']:,} images of masses on digitised film from the United States "
            f"(CBIS-DDSM's training split; {film['cancer_count']} malignant), and "
            f"{digital['count']} biopsied masses on digital mammograms from China (TOMPEI-CMMD; "
            f"{digital['cancer_count']} malignant). Benign and malignant masses were weighted "
            "equally within each set."
        ),
        credit=_CREDIT,
        figures={**figure_texts, "report": dict(report)},
        settings=settings,
        training_images=frozenset(image.fingerprint for image in training_images),
        training_hashes=frozenset(image.perceptual_hash.text for image in training_images),
    )
    return replace(model, card=card, networks=networks)
