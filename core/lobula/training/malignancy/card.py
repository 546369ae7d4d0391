"""The card of the bundled malignancy model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lobula.features.extraction import get_feature_versions
from lobula.features.perturbations import PERTURBATIONS
from lobula.io.manifests.public_datasets import BREAST, BUS_BRA
from lobula.models.archive import load_model
from lobula.models.card import ModelCard
from lobula.models.encoder import ENCODER_FILE
from lobula.models.malignancy.model import TASK
from lobula.training.malignancy.evaluation import Report
from lobula.training.malignancy.lesions import Lesion, get_column
from lobula.training.malignancy.tables import FEATURES, PUBLISHED

VERSION, ENSEMBLE_VERSION = "1.0", "2.0"

_SUMMARY = (
    "Estimates how likely an outlined breast mass on B-mode ultrasound is to be malignant. It "
    "weighs the outline's shape, the grey levels in and around it, what two neural networks see in "
    "the image, and the patient's age if it is known. About a third of the lesions that it learned "
    "from were malignant, and all were biopsied. Where cancer is rarer, as in screening, the true "
    "chance is lower than its figure. An AUC of 0.5 is guessing and 1 is perfect; brackets hold "
    "95% intervals."
)
_FIRST_STAGE_SUMMARY = "The first stage of the bundled model: shape, grey levels and one network."
_LIMITS = (
    "A low figure does not exclude cancer: cancers that are oval and circumscribed can score like "
    "fibroadenomas, above all in young patients. The model knows nothing of the patient's history "
    "or other imaging, nor of the mass's size in millimetres. It is not for lymph nodes, non-mass "
    "lesions or implants."
)
_AGE_CREDIT = (
    "Effect of age: CMMD and TOMPEI-CMMD (CC BY 4.0). Cui C et al. doi:10.7937/tcia.eqde-4b16; "
    "Kashiwada Y et al. doi:10.7937/WEZW-BH22"
)
_CREDIT = (
    "Gómez-Flores W, Gregorio-Calas MJ, Pereira WCA. BUS-BRA: a breast ultrasound dataset for "
    "assessing computer-aided diagnosis systems. Med Phys 2024;51:3110. doi:10.1002/mp.16812",
    "Initial weights: torchvision's ResNet-18, trained on ImageNet (timm/resnet18.tv_in1k, "
    "BSD 3-Clause). He K et al. Deep residual learning for image recognition. arXiv:1512.03385",
    "Tested on BrEaST (CC BY 4.0): Pawłowska A et al. Sci Data 2024;11:148. doi:10.7937/9WKK-Q141",
)
_TEST_SET_DESCRIPTIONS = {
    BREAST: "at other hospitals (BrEaST, never trained on)",
    BUS_BRA: "on unseen patients of its own hospital (BUS-BRA, five folds)",
}


def build_model_card(lesions: Sequence[Lesion], reports: Mapping[str, Report]) -> ModelCard:
    metrics: dict[str, object] = {}
    for name, description in _TEST_SET_DESCRIPTIONS.items():
        if not (report := reports.get(name)):
            continue
        metrics |= {
            f"AUC {description}": report[PUBLISHED]["AUC"],
            f"Cancers in {name} that scored under 5%": report[PUBLISHED]["Cancers under 5%"],
            f"Cancers in {name} that scored under 10%": report[PUBLISHED]["Cancers under 10%"],
        }
    metrics["Mean change in probability under the worst simulated hand"] = max(
        reports[BUS_BRA][f"{perturbation}, left out"]["Mean change"]
        for perturbation in PERTURBATIONS
    )
    data = (
        f"BUS-BRA: {len(lesions):,} images of "
        f"{len(set(get_column(lesions, 'patient'))):,} patients, "
        f"from {len(set(get_column(lesions, 'scanner')))} scanners at one hospital in Brazil; "
        f"{get_column(lesions, 'malignant').sum()} images show a cancer. "
        "Their published outlines were "
        "also redrawn by simulated hands and by assisted outlining."
    )
    return ModelCard(
        "Lobula ultrasound malignancy",
        VERSION,
        TASK,
        "ultrasound",
        summary=_FIRST_STAGE_SUMMARY,
        features=get_feature_versions(FEATURES),
        data=data,
        credit=_CREDIT,
        figures={**metrics, "report": reports},
        settings={"limits": _LIMITS},
        training_images=frozenset(lesion.image.fingerprint for lesion in lesions),
    )


def build_ensemble_card(
    base_card: ModelCard, lesions: Sequence[Lesion], settings: Mapping[str, Any], report: Report
) -> ModelCard:
    """Return the bundled model's card. `base_card` is the first stage's."""
    with_age, without_age = report["BrEaST, with age where known"], report["BrEaST, without age"]
    external = _TEST_SET_DESCRIPTIONS[BREAST]
    figures = {
        f"AUC {external}, with age where known": with_age["AUC"],
        f"AUC {external}, without age": without_age["AUC"],
        "Cancers in BrEaST that scored under 5%": with_age["Cancers under 5%"],
        "Cancers in BrEaST that scored under 10%": with_age["Cancers under 10%"],
        "Simulated redrawings that fall inside the range": report[
            "BrEaST, redrawings inside the range"
        ]["all"],
        "report": report,
        "first_stage_report": base_card.figures["report"],
    }
    return replace(
        base_card,
        version=ENSEMBLE_VERSION,
        summary=_SUMMARY,
        data=f"{base_card.data} The effect of age is from CMMD's mammographic masses.",
        credit=(*base_card.credit, *load_model(ENCODER_FILE).card.credit, _AGE_CREDIT),
        figures=figures,
        settings={**settings, "limits": _LIMITS},
        training_hashes=frozenset(lesion.image.perceptual_hash.text for lesion in lesions),
    )
