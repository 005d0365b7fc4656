"""The kernels against slow, obvious twins."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special, stats

from cellwake.numerics.counts import Rows
from cellwake.unmix import constants as k
from cellwake.unmix.arrays import Batch, Beliefs, Scratch, Tally, TissueModel
from cellwake.unmix.calibration import calibrated
from cellwake.unmix.cell import update_cells
from cellwake.unmix.reassign import return_to_senders
from cellwake.unmix.sums import divide_count

EXCESS = k.EXCESS_VARIANCE


def slow_division(count, own_shape, own_success, foreign_shape, foreign_success):
    """Posterior means of foreign counts, foreign bursts and own bursts, and the log-probability of the count."""
    foreign = np.arange(count + 1)
    logs = stats.nbinom.logpmf(count - foreign, own_shape, 1 - own_success)
    logs += stats.nbinom.logpmf(foreign, foreign_shape, 1 - foreign_success)
    posterior = special.softmax(logs)

    def bursts(shape, counts):
        return shape * (special.digamma(shape + counts) - special.digamma(shape))

    means = (foreign, bursts(foreign_shape, foreign), bursts(own_shape, count - foreign))
    return *(posterior @ values for values in means), special.logsumexp(logs)


shapes, successes = st.floats(-12, 6).map(np.exp), st.floats(0.01, 0.99)


@given(st.sampled_from([0, 1, 2, 7, 60, 3000]), shapes, successes, shapes)
def test_a_count_is_divided_as_between_two_negative_binomials(count, own_shape, success, foreign_shape):
    foreign_success = EXCESS / (1 + EXCESS)
    *means, log_probability = divide_count(count, own_shape, foreign_shape, foreign_success / success, True)
    log_probability += count * np.log(success) + own_shape * np.log1p(-success) - foreign_shape * np.log1p(EXCESS)
    expected = slow_division(count, own_shape, success, foreign_shape, foreign_success)
    np.testing.assert_allclose([*means, log_probability], expected, rtol=1e-6, atol=1e-7)


def posterior_amount(mean, bursts):
    return mean * (1 + bursts) / (1 + k.BURSTS_PER_COUNT * mean)


def slow_cell(index, counts, call, is_given, around, distances, exposure, kept, old, model):
    """One cell's kept counts and type probabilities, dense over genes."""
    profiles, shape, total = model.profiles.astype(float), model.concentration, counts.sum()
    seen, n_states = counts > 0, len(profiles)
    sources = (kept[around] + shape * profiles[old.state[around]]) / (old.totals[around, None] + shape)
    offered = exposure * old.totals[around]
    nearness = np.exp(1 - distances / k.COMPANY_UM)
    company = (model.prevalence + nearness @ old.types[around]) / (1 + nearness.sum())

    by_state, screened = total * (1 / n_states + (np.arange(n_states) == old.state[index])) / 2, offered
    for _ in range(k.SCREENING_STEPS):
        ratios = counts / (by_state @ profiles + screened @ sources)
        by_state, screened = by_state * (profiles @ ratios), posterior_amount(offered, screened * (sources @ ratios))
    by_type = np.bincount(model.type_of, by_state) + 1e-3 * company
    heavy = [kind for kind in np.argsort(-by_type)[:3] if by_type[kind] > k.MIN_CANDIDATE_SHARE * by_type.sum()]
    state_of = [np.argmax(by_state * (model.type_of == kind)) for kind in range(len(company))]

    def fit(kind, hidden):
        alike, is_kin = old.types[around, kind], model.class_of == model.class_of[kind]
        growth = (by_type[kind] + alike @ screened + k.SIZE_OFFSET) / (old.totals[index] + k.SIZE_OFFSET)
        others = company[model.type_of] * model.share_of_type * (model.type_of != kind)
        rows, ambient = np.vstack([sources, others @ profiles / others.sum()]), model.ambient_counts * others.sum()
        ambient = k.LEAST_AMOUNT + (ambient if len(around) else 0)
        means, amounts = np.append(offered * growth**model.size_power, ambient), np.append(screened, ambient)
        unlike, kinship = np.append(1 - alike, 1), np.append(old.types[around] @ is_kin - alike, 0)
        if hidden is not None:
            rows, means = np.vstack([rows, profiles[state_of[hidden]]]), np.append(means, model.hidden_counts)
            unlike, kinship = np.append(unlike, 1), np.append(kinship, is_kin[hidden])
            amounts = np.append(amounts, posterior_amount(model.hidden_counts, by_type[hidden]))
        rows, profile = rows[:, seen], profiles[state_of[kind], seen]
        log_size = np.log1p(by_type[kind] + max(total - by_type[kind], 0) / 4)
        for step in range(k.FITTING_STEPS):
            success, rates = special.expit(log_size - np.log(shape)), amounts @ rows + k.LEAST_AMOUNT
            divided = [
                slow_division(count, shape * share, success, rate / EXCESS, EXCESS / (1 + EXCESS))
                for count, share, rate in zip(counts[seen], profile, rates, strict=True)
            ]
            foreign, bursts, _, logs = np.transpose(divided)
            own, claims = total - foreign.sum(), amounts[:, None] * rows * bursts / rates
            information = (own + shape) * success * (1 - success)
            if step < k.FITTING_STEPS - 1:
                amounts = posterior_amount(means, claims.sum(1) - (claims**2 / counts[seen]).sum(1) / claims.sum(1))
                slope = own * (1 - success) - shape * success - (log_size - model.log_size) * k.LOG_SIZE_PRECISION
                log_size += np.clip(slope / (information + k.LOG_SIZE_PRECISION), -1, 1)
        undetected = shape * (1 - profile.sum()) * np.log1p(-success)
        undetected -= (amounts.sum() - rates.sum()) * k.BURSTS_PER_COUNT
        size = (log_size - model.log_size) ** 2 * k.LOG_SIZE_PRECISION + np.log1p(information / k.LOG_SIZE_PRECISION)
        evidence = logs.sum() + undetected - size / 2 + (np.log(amounts / means) + 1 - amounts / means).sum()

        rate, of_type = model.hidden_rate, max(total - unlike @ claims.sum(1) / k.BURSTS_PER_COUNT, own)
        prior = company[kind] ** k.COMPANY_POWER * ((of_type + 1) / (total + 1)) ** (k.MAJORITY_POWER * rate)
        prior *= 1 - rate if hidden is None else rate * company[hidden] ** k.COMPANY_POWER
        prior *= 1 + k.CALL_WEIGHT * rate if kind == call else 1
        removed = (amounts * unlike) @ rows - (amounts * kinship) @ np.minimum(rows, k.KIN_FOLD * profile)
        result = counts.copy()
        result[seen] -= foreign * removed / rates
        return evidence / k.TEMPERATURE + np.log(prior), result, kind

    fits = []
    for kind in [call] if is_given else heavy:
        others = [other for other in heavy if other != kind and by_type[other] > k.MIN_HIDDEN_COUNTS]
        fits += [fit(kind, hidden) for hidden in (None, *others[:1])]
    scores, results, labels = zip(*fits, strict=True)
    probabilities = special.softmax(scores)
    return probabilities @ np.array(results), np.bincount(labels, probabilities, len(company))


@pytest.mark.parametrize("seed", range(3))
def test_a_sweep_is_its_dense_twin(seed):
    rng, n_cells, n_genes, n_places = np.random.default_rng(seed), 8, 25, 4
    profiles = rng.dirichlet(np.full(n_genes, 0.4), 5) + 1e-4
    model = TissueModel(
        profiles=(profiles / profiles.sum(axis=1, keepdims=True)).astype(np.float32),
        type_of=np.array([0, 1, 2, 3, 0]),
        share_of_type=np.array([0.7, 1, 1, 1, 0.3]),
        class_of=np.array([0, 0, 1, 2]),
        prevalence=np.array([0.4, 0.3, 0.2, 0.1]),
        concentration=60.0,
        log_size=3.5,
        size_power=0.4,
        ambient_counts=3.0,
        hidden_rate=0.1,
        hidden_counts=12.0,
    )
    dense = rng.poisson(50 * rng.dirichlet(np.full(5, 0.5), n_cells) @ model.profiles).astype(float)
    raw, kept = sparse.csr_matrix(dense, dtype=np.float32), dense * rng.uniform(0.3, 1, dense.shape)
    types = rng.dirichlet(np.full(4, 0.3), n_cells).astype(np.float32)
    old = Beliefs(kept[dense > 0].astype(np.float32), kept.sum(axis=1), types, rng.integers(5, size=n_cells))
    cells, places = np.arange(n_cells), np.arange(n_places)
    neighbors = np.where(places < cells[:, None] % 5, (cells[:, None] + places + 1) % n_cells, -1).astype(np.int32)
    distances, exposure = rng.uniform(5, 30, neighbors.shape).astype(np.float32), rng.uniform(0, 0.2, neighbors.shape)
    batch = Batch(cells, cells % 5 - 1, np.isin(cells, [2, 6]), neighbors, distances, exposure)

    new = Beliefs(*map(np.zeros_like, old))
    tally, work = Tally.zeros(model, n_cells, n_places), Scratch.allocate(model, n_places, n_genes)
    update_cells(Rows.of(raw), batch, model, old, new, tally, work)

    for row, present in enumerate(neighbors >= 0):
        around = (values[row, present] for values in (neighbors, distances, exposure))
        call = batch.calls[row], batch.is_given[row]
        counts, probabilities = slow_cell(row, dense[row], *call, *around, kept, old, model)
        np.testing.assert_allclose(new.kept[raw.indptr[row] : raw.indptr[row + 1]], counts[dense[row] > 0], atol=1e-3)
        np.testing.assert_allclose(new.types[row], probabilities, atol=1e-4)
    assert (new.types.max(axis=1) < 0.99).any(), "no cell tests the averaging of hypotheses"


@given(st.integers(0, 1000), st.integers(1, 8))
def test_calibration_keeps_each_label_and_only_lowers_its_probability(seed, n_types):
    rng = np.random.default_rng(seed)
    posterior = special.softmax(rng.normal(0, rng.uniform(0.1, 30), (20, n_types)), axis=1).astype(np.float32)
    probabilities = calibrated(posterior, rng.dirichlet(np.ones(n_types)), rng.random())
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-5)
    assert (probabilities.argmax(axis=1) == posterior.argmax(axis=1)).all()
    assert (probabilities.max(axis=1) <= posterior.max(axis=1) + 1e-6).all()


@given(st.integers(0, 1000))
def test_removed_counts_return_by_the_senders_claims(seed):
    rng, n_cells, n_genes = np.random.default_rng(seed), 9, 6
    dense = rng.poisson(1, (n_cells, n_genes)).astype(np.float32)
    kept = (dense * rng.random(dense.shape)).astype(np.float32)
    neighbors = ((np.arange(n_cells)[:, None] + [1, 2, 4]) % n_cells).astype(np.int32)
    neighbors[::3, -1] = -1
    shares = (rng.dirichlet(np.ones(4), n_cells)[:, :3] * (neighbors >= 0)).astype(np.float32)
    totals = kept.sum(axis=1, dtype=float)

    expected = kept.astype(float)
    for receiver, senders in enumerate(neighbors):
        claims = shares[receiver, :, None] * kept[senders] / np.maximum(totals[senders, None], 1e-30)
        lost = shares[receiver].sum() * (dense - kept)[receiver]
        np.add.at(expected, senders, lost * claims / np.maximum(claims.sum(axis=0), 1e-30))
    returned = return_to_senders(Rows.of(sparse.csr_matrix(dense)), n_genes, kept[dense > 0], totals, neighbors, shares)
    np.testing.assert_allclose(returned, expected[dense > 0], atol=1e-5)
