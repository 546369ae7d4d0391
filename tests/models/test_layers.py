from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lobula.models.archive import load_model
from lobula.models.layers import Convolution, QuantisedConvolution, sigmoid, softmax
from lobula.training.layer_export import from_sklearn


@pytest.mark.parametrize("name", ["classifier", "segmenter", "pool"])
def test_networks_match_pytorch_outputs(name):
    saved = load_model(Path(__file__).with_name("torch_outputs.lobula-model"))
    result = saved.networks[name](saved.arrays[f"{name} input"])
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, saved.arrays[f"{name} output"], atol=5e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("activation", [None, "identity", "logistic", "relu", "tanh"])
def test_networks_match_scikit_learn_outputs(class_count, activation):
    x = np.random.default_rng(0).normal(3, 2, (60, 4))
    classifier = LogisticRegression()
    if activation:
        classifier = MLPClassifier((3, 2), activation, max_iter=5, random_state=0)
    pipeline = make_pipeline(StandardScaler(), classifier).fit(x, np.arange(60) % class_count)
    expected = pipeline.predict_proba(x)[:, 1 if class_count == 2 else 0 :]
    np.testing.assert_allclose(from_sklearn(pipeline)(x), expected, atol=1e-12)
    output_activation = sigmoid if class_count == 2 else softmax
    np.testing.assert_allclose(
        output_activation(from_sklearn(pipeline, logits=True)(x)), expected, atol=1e-12
    )


def test_unsupported_estimator_raises_type_error():
    with pytest.raises(TypeError, match="KNeighborsClassifier"):
        from_sklearn(KNeighborsClassifier())


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([1, 3, 7]), st.integers(1, 3))
def test_convolution_matches_scipy_correlation(rows, columns, size, stride):
    rng = np.random.default_rng(0)
    x, weight = rng.normal(size=(1, rows, columns, 2)), rng.normal(size=(size, size, 2, 1))
    planes = [ndimage.correlate(x[0, ..., c], weight[..., c, 0], mode="constant") for c in (0, 1)]
    result = Convolution(weight, np.array([0.5]), stride)(x)
    np.testing.assert_allclose(result[0, ..., 0], sum(planes)[::stride, ::stride] + 0.5)


def test_quantised_convolution_is_within_half_a_level_for_each_output_channel():
    rng = np.random.default_rng(0)
    weight = rng.normal(size=(3, 3, 2, 3)) * (1e-3, 1, 0)
    layer, x = Convolution(weight, np.ones(3), 2), rng.uniform(-1, 1, (1, 6, 5, 2))
    quantised = QuantisedConvolution.from_convolution(layer)
    assert quantised.levels.dtype == np.int8
    assert (np.abs(quantised(x) - layer(x)) <= 18 * np.abs(weight).max(axis=(0, 1, 2)) / 254).all()


@pytest.mark.filterwarnings("error")
def test_extreme_logits_do_not_overflow():
    assert sigmoid(np.array([-1e4, 0.0, 1e4])).tolist() == [0, 0.5, 1]
    assert softmax(np.array([1e4, 1e4, -1e4])).tolist() == [0.5, 0.5, 0]
