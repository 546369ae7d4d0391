"""Simulated reader studies with known true values, for the coverage of each interval.

A scenario takes a random generator and a patient count, and returns {name: (interval, true_value)}.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from lobula.statistics import reader_estimates
from lobula.statistics.estimates import Bootstrap, estimate_proportion
from lobula.statistics.intervals import Transform
from lobula.statistics.mrmc import analyze_mrmc
from lobula.statistics.reader_estimates import ReaderScores

# Intervals use only the resamples' standard error, which 200 resamples give to 5%.
BOOTSTRAP = Bootstrap(resample_count=200)
READER_COUNT = 4
PREVALENCES = np.array([0.5, 0.3, 0.2])

# Roe and Metz, Acad Radiol 1997;4:298-303: the variances of the case, condition-by-case,
# reader-by-case and error terms, and that of the reader and condition-by-reader terms.
ROE_METZ_STRUCTURES = {
    "HL": (0.3, 0.3, 0.2, 0.2, 0.0055),
    "LL": (0.1, 0.1, 0.2, 0.6, 0.0055),
    "HH": (0.3, 0.3, 0.2, 0.2, 0.030),
    "LH": (0.1, 0.1, 0.2, 0.6, 0.030),
}


def simulate_means(rng, count):
    patients, readers = np.indices((count, READER_COUNT)).reshape(2, -1)
    effects = rng.normal(0, 0.15, READER_COUNT)
    noise = rng.normal(0, 0.4, (count, 1)) + rng.normal(0, 0.3, (count, READER_COUNT))
    latent = (effects + noise).ravel()
    dice, distance = (
        BOOTSTRAP.estimate_mean(values, patients, "", readers[:, None], transform)
        for values, transform in (
            (ndtr(1.2 + latent), Transform.LOGIT),
            (np.exp(latent), Transform.LOG),
        )
    )
    return {
        "Mean Dice": (dice.interval, ndtr((1.2 + effects) / 1.25**0.5).mean()),
        "Mean Dice, readers in general": (dice.general_interval, ndtr(1.2 / 1.2725**0.5)),
        "Mean distance": (distance.interval, np.exp(effects + 0.125).mean()),
        "Mean distance, readers in general": (distance.general_interval, np.exp(0.2725 / 2)),
    }


def simulate_reliability(rng, count):
    effects = rng.normal(0, 0.2, READER_COUNT)
    values = rng.normal(size=(count, 1)) + effects + rng.normal(0, 0.5, (count, READER_COUNT))
    patients = np.arange(count)
    icc, error = reader_estimates.estimate_reliability(BOOTSTRAP, values, patients, True, True)
    repeats = rng.normal(size=(count, 1)) + rng.normal(0, 0.5, (count, 2))
    within, repeatability = reader_estimates.estimate_reliability(BOOTSTRAP, repeats, patients)
    variance = 0.25 + effects.var(ddof=1)
    return {
        "ICC": (icc.interval, 1 / (1 + variance)),
        "ICC, readers in general": (icc.general_interval, 1 / 1.29),
        "ICC, two readings": (within.interval, 0.8),
        "Measurement error": (error.interval, variance**0.5),
        "Repeatability limit": (repeatability.interval, 0.5),
    }


def simulate_limits(rng, count):
    patients = np.arange(count)
    bias, _, upper = reader_estimates.estimate_limits_of_agreement(
        BOOTSTRAP, rng.normal(1, 2, count), patients
    )
    clustered = (rng.normal(0, 0.6, (count, 1)) + rng.normal(0, 0.8, (count, 4))).ravel()
    lower = reader_estimates.estimate_limits_of_agreement(BOOTSTRAP, clustered, patients.repeat(4))
    heavy = reader_estimates.estimate_limits_of_agreement(
        BOOTSTRAP, rng.laplace(0, 0.5**0.5, count), patients
    )
    return {
        "Bias": (bias.interval, 1),
        "Limit of agreement": (upper.interval, 1 + 1.96 * 2),
        "Limit of agreement, four differences a patient": (lower[1].interval, -1.96),
        "Limit of agreement, heavy tails": (heavy[2].interval, 1.96),
    }


def draw_ratings(rng, count, accuracies, prevalences=PREVALENCES):
    """Each reader names the latent class with their accuracy, and otherwise draws any class."""
    classes = rng.choice(len(prevalences), (count, 1 + len(accuracies)), p=prevalences)
    is_accurate = rng.random((count, len(accuracies))) < accuracies
    return np.where(is_accurate, classes[:, :1], classes[:, 1:])


def simulate_ratings(rng, count):
    accuracies, patients = rng.uniform(0.6, 0.9, READER_COUNT), np.arange(count)
    ratings = draw_ratings(rng, count, accuracies)
    first, second = np.triu_indices(READER_COUNT, 1)
    kappas, chance = accuracies[first] * accuracies[second], PREVALENCES @ PREVALENCES
    agreement, gwet_chance = chance + (1 - chance) * kappas.mean(), (1 - chance) / 2
    kappa, ac1 = reader_estimates.estimate_pooled_agreement(BOOTSTRAP, ratings * 1.0, patients, 3)
    cohen, _ = reader_estimates.estimate_paired_agreement(BOOTSTRAP, *ratings.T[:2], patients, 3)
    raw = estimate_proportion(
        (ratings[:, first] == ratings[:, second]).ravel(), patients.repeat(len(first))
    )
    return {
        "Kappa": (kappa.interval, kappas.mean()),
        "Kappa, readers in general": (kappa.general_interval, 0.75**2),
        "Kappa, two readers": (cohen.interval, kappas[0]),
        "AC1": (ac1.interval, (agreement - gwet_chance) / (1 - gwet_chance)),
        "Raw agreement": (raw.interval, agreement),
    }


def simulate_diagnosis(rng, count):
    y_true, patients = np.arange(count) % 2 == 0, np.arange(count)
    separations = rng.normal(1.5, 0.25, READER_COUNT)
    noise = rng.normal(size=(count, 1)) + rng.normal(size=(count, READER_COUNT))
    scores = y_true[:, None] * separations + noise / 2**0.5
    readers = [ReaderScores(patients, column) for column in scores.T]
    *aucs, mean = reader_estimates.estimate_aucs(BOOTSTRAP, readers, y_true, patients)
    band = reader_estimates.estimate_mean_roc(BOOTSTRAP, readers, y_true, patients).band
    is_detected, sensitivities = scores[y_true] > 0.6, ndtr(separations - 0.6)
    single = estimate_proportion(is_detected[:, 0], patients[y_true])
    pooled = estimate_proportion(is_detected.ravel(), patients[y_true].repeat(READER_COUNT))
    return {
        "AUC": (aucs[0].interval, ndtr(separations[0] / 2**0.5)),
        "Mean AUC": (mean.interval, ndtr(separations / 2**0.5).mean()),
        "Mean AUC, readers in general": (mean.general_interval, ndtr(1.5 / 2.0625**0.5)),
        "Mean ROC at 80% specificity": (band[:, 20], ndtr(separations + ndtri(0.2)).mean()),
        "Sensitivity": (single.interval, sensitivities[0]),
        "Mean sensitivity": (pooled.interval, sensitivities.mean()),
    }


def draw_roe_metz_scores(rng, structure, reader_count, case_count, separations=(1.5, 1.5)):
    """Return scores (2, readers, cases) and labels; half of the cases are malignant."""
    *case_variances, reader_variance = ROE_METZ_STRUCTURES[structure]
    y_true = np.arange(case_count) % 2 == 0
    shapes = (1, 1), (2, 1), (1, reader_count), (2, reader_count)
    scores = sum(
        rng.normal(0, variance**0.5, (*shape, case_count))
        for variance, shape in zip(case_variances, shapes, strict=True)
    )
    by_class = sum(rng.normal(0, reader_variance**0.5, (*shape, 2)) for shape in shapes[2:])
    shift = np.multiply.outer(separations, y_true)[:, None]
    return scores + by_class[..., y_true.astype(int)] + shift, y_true


def simulate_mrmc(rng, count):
    analysis = analyze_mrmc(*draw_roe_metz_scores(rng, "HH", READER_COUNT, count, (1.25, 1.5)))
    aucs = ndtr(np.array([1.25, 1.5]) / (2 + 4 * 0.030) ** 0.5)
    y_true = np.arange(count) % 2 == 0
    noise = (rng.normal(size=count) + rng.normal(size=(2, READER_COUNT, count))) / 2**0.5
    fixed = analyze_mrmc(noise + 1.5 * y_true, y_true)
    return {
        "ORH mean AUC": (analysis.infer_mean_auc(1).interval, aucs[1]),
        "ORH difference": (analysis.difference.interval, aucs[1] - aucs[0]),
        "ORH difference, these readers": (fixed.fixed_reader_difference.interval, 0),
        "ORH AUC of one reader": (fixed.infer_reader_auc(0, 0).interval, ndtr(1.5 / 2**0.5)),
        "ORH difference of one reader": (fixed.infer_reader_difference(0).interval, 0),
    }


SCENARIOS = (
    simulate_means,
    simulate_reliability,
    simulate_limits,
    simulate_ratings,
    simulate_diagnosis,
    simulate_mrmc,
)


def measure_coverage(scenario, patient_count, run_count, seed=0):
    """Return {name: (coverage, fraction of runs that gave an interval)}."""
    rng, outcomes = np.random.default_rng([seed, patient_count]), {}
    for _ in range(run_count):
        for name, (interval, true_value) in scenario(rng, patient_count).items():
            if interval is not None:
                outcomes.setdefault(name, []).append(interval[0] <= true_value <= interval[1])
    return {name: (np.mean(hits), len(hits) / run_count) for name, hits in outcomes.items()}


def measure_rejection_rate(structure, reader_count, case_count, run_count, seed=0):
    """Return the fraction of null Roe-Metz studies in which the ORH test rejects at 5%."""
    rng = np.random.default_rng([seed, reader_count, case_count, *structure.encode()])
    studies = (
        draw_roe_metz_scores(rng, structure, reader_count, case_count) for _ in range(run_count)
    )
    return np.mean([analyze_mrmc(*study).difference.p_value < 0.05 for study in studies])
