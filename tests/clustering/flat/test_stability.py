import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans

import wideboot
from wideboot.clustering.flat.imputation import completed
from wideboot.clustering.flat.reference import clouds


def blobs(seed=0, n=90, width=5, gap=6):
    noise = np.random.default_rng(seed).normal(size=(n, width))
    return noise + gap / np.sqrt(2) * np.eye(width)[np.arange(n) % 3]


def run(points, **options):
    defaults = {"cluster": "rows", "rng": 1, "n_resamples": 20, "references": 0, "threads": 1}
    return wideboot.stability(points, **defaults | options)


def test_golub_agrees_with_clusterboot_and_consensusclusterplus(reference_data):
    folder = reference_data / "expression"
    options = {"method": "hclust", "cluster": "columns", "n_resamples": 2000}
    found = run(folder / "golub.csv", k=3, labels=folder / "golub_classes.csv", **options)
    assert found.clusters["size"].to_list() == [24, 13, 1]
    assert found.clusters["jaccard"].to_list() == pytest.approx([0.85, 0.80, 0.65], abs=0.03)
    assert found.k["agreement"][0] == pytest.approx(35 / 38)
    assert found.k["agreement_se"][0] == pytest.approx(0.11, abs=0.02)
    assert found.confusion["count"].sum() == 38
    found = run(folder / "golub.csv", k=[2, 3, 4], subsample=0.8, **options)
    assert found.k["pac"].to_list() == pytest.approx([0.44, 0.40, 0.52], abs=0.04)


@pytest.mark.parametrize("resample", ["items", "features"])
def test_jaccard_and_consensus_equal_a_plain_loop(resample):
    points = blobs(n=24, width=8, gap=3)
    found = run(points, method="hclust", distance="euclidean", k=3, resample=resample)
    own, scores, same, both = found.labels(3), [], np.zeros((24, 24)), np.zeros((24, 24))
    for counts in found.replicates.counts(range(20)):
        drawn = np.flatnonzero(counts) if resample == "items" else np.arange(24)
        copy = points[drawn] if resample == "items" else np.repeat(points, counts, axis=1)
        labels = fcluster(linkage(copy, "average"), 3, "maxclust")
        ours, theirs = ([set(drawn[each == c]) for c in (1, 2, 3)] for each in (own[drawn], labels))
        scores.append([max(len(a & b) / len(a | b) for b in theirs) for a in ours])
        same[np.ix_(drawn, drawn)] += labels[:, None] == labels
        both[np.ix_(drawn, drawn)] += 1
    assert np.allclose(found.clusters["jaccard"], np.mean(scores, axis=0))
    assert np.allclose(found.clusters["dissolved"], np.mean(np.array(scores) <= 0.5, axis=0))
    assert np.allclose(found.consensus[3], same / both)


def test_an_item_between_two_clusters_has_the_lowest_confidence():
    points = np.random.default_rng(0).normal(size=(20, 2)) - [6, 0]
    found = run(np.vstack([points, -points, [[0, 0]]]), k=2, n_resamples=300)
    assert found.items["confidence"][:40].min() == 1
    assert found.items["confidence"][40] == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("shape", [(5, 30), (60, 12)])
def test_references_have_the_datas_means_and_covariance(shape, flat):
    values = np.random.default_rng(0).exponential(size=shape)
    (cloud,) = clouds(values, 1, 0, flat=flat)
    assert np.allclose(np.cov(cloud), np.cov(values))
    assert np.allclose(cloud.mean(axis=1), values.mean(axis=1))
    assert not np.allclose(cloud, values, atol=0.5)


def test_one_long_cloud_is_stable_but_not_split_and_three_clusters_are():
    options = {"k": range(2, 6), "references": 19, "n_starts": 3}
    long = [run(blobs(seed, gap=0) * [8, 1, 1, 1, 1], **options) for seed in range(8)]
    assert np.mean([found.k["jaccard"][0] for found in long]) > 0.85
    assert sum(found.recommended_k == 1 for found in long) >= 7
    assert [run(blobs(seed), **options).recommended_k for seed in range(4)] == [3] * 4


def verdict(points, method="kmeans", **options):
    quick = {"k": [2, 3, 4], "references": 19, "n_starts": 1, "n_resamples": 1}
    return run(points, method=method, distance="euclidean", **quick | options)


ONE_CLOUD = {
    "log-normal": lambda rng: rng.lognormal(size=(80, 4)),
    "gamma": lambda rng: rng.gamma(2, size=(200, 2)),
    "uniform": lambda rng: rng.random((150, 2)),
    "heavy-tailed and wide": lambda rng: rng.normal(size=(30, 100)) * rng.lognormal(size=(30, 1)),
}


@pytest.mark.parametrize("shape", ONE_CLOUD)
def test_one_cloud_of_any_shape_is_not_split(shape):
    found = [
        verdict(ONE_CLOUD[shape](np.random.default_rng(seed)), method, rng=seed)
        for seed, method in enumerate(["kmeans", "pam", "hclust"] * 4)
    ]
    misleading = [each for each in found if each.separation_p_value <= 0.05]
    assert len(misleading) >= 6
    assert sum(each.recommended_k > 1 for each in found) <= 1
    assert "One skewed, flat or heavy-tailed cloud" in wideboot.summary(misleading[0])


@pytest.mark.parametrize("method", ["kmeans", "pam", "hclust"])
def test_close_unequal_wide_and_skewed_clusters_are_found(method):
    unequal, rare = blobs(n=100, gap=0), blobs(n=300, width=3, gap=0)
    unequal[:15, 0] += 7
    rare[:6, 0] += 30
    skewed = np.random.default_rng(0).gamma(2, size=(90, 3)) + 8 * np.eye(3)[np.arange(90) % 3]
    for points in (blobs(gap=5), unequal, rare, blobs(n=30, width=200, gap=12), skewed):
        assert verdict(points, method).recommended_k > 1


@pytest.mark.parametrize(
    ("name", "method"),
    [("golub", "kmeans"), ("golub", "pam"), ("golub", "hclust"), ("lung", "hclust")],
)
def test_tumours_have_subtypes(reference_data, name, method):
    path = reference_data / "expression" / f"{name}.csv"
    assert run(path, cluster="columns", method=method, references=19).recommended_k > 1


def test_valleys_are_alike_from_points_and_distances():
    def valley(points, method):
        return verdict(points, method, k=2).k["valley"][0]

    two = np.repeat([[0.0], [1.0]], [16, 9], axis=0)
    assert [valley(two, "kmeans"), valley(two, "pam")] == pytest.approx([3, 3])  # the root of 9
    apart = blobs(gap=0) + 7 * (np.arange(90) < 30)[:, None] * np.eye(5)[0]
    assert valley(apart, "kmeans") == pytest.approx(valley(apart, "pam"))


def test_a_split_too_coarse_to_show_the_valleys_is_still_not_one_cloud(reference_data):
    path = reference_data / "expression" / "golub.csv"
    found = run(path, cluster="columns", method="pam", k=2, references=19)
    assert found.k["valley"][0] < found.k["reference_valley_max"][0]
    assert found.recommended_k == 2


def test_threads_do_not_change_the_verdict():
    one, two = (verdict(blobs(n=30, gap=3), threads=threads) for threads in (1, 2))
    assert one.k.equals(two.k)
    assert one.headline() == two.headline()


@pytest.mark.parametrize("method", ["kmeans", "pam", "hclust", KMeans(n_init=1)])
def test_threads_change_nothing(method):
    n_resamples = 300 if isinstance(method, str) else 12
    one, two = (
        run(blobs(n=30, gap=2), method=method, k=[2, 4], n_resamples=n_resamples, threads=threads)
        for threads in (1, 2)
    )
    assert all(table.equals(two.tables()[name]) for name, table in one.tables().items())


def test_clusterers_of_the_users_own():
    points = blobs(gap=3)
    theirs = run(points, method=AgglomerativeClustering(linkage="ward"), k=[2, 3])
    ours = run(points, method="hclust", linkage="ward.D2", distance="euclidean", k=[2, 3])
    assert theirs.items.equals(ours.items)
    assert run(blobs(gap=20), method=DBSCAN(eps=5)).k.select("k", "jaccard").row(0) == (3, 1)


def test_many_items_need_no_square_matrix():
    found = run(blobs(n=100_000, width=3, gap=9), k=3, n_resamples=3, memory=128)
    assert found.consensus[3].shape == (1000, 1000)
    assert found.k["jaccard"][0] > 0.999


def test_replicates_with_too_few_items_are_counted():
    found = run(blobs(n=6), k=[2, 5], n_resamples=100)
    n_drawn = (found.replicates.counts(range(100)) > 0).sum(axis=1)
    assert found.k["undefined"].to_list() == [(n_drawn < 2).sum(), (n_drawn < 5).sum()]


def test_labels_in_any_form_agree(tmp_path):
    classes = np.array(list("abc"))[np.arange(90) % 3]
    rows = "".join(f"{item};{name}\n" for item, name in reversed(list(enumerate(classes))))
    (tmp_path / "bare.csv").write_text(rows)
    (tmp_path / "titled.csv").write_text(f"My classes\n\nitem;class\n{rows}")
    forms = [classes, dict(enumerate(classes)), pd.Series(classes), *tmp_path.iterdir()]
    forms += [pd.DataFrame({"class": classes}), pd.DataFrame({"class": classes})[::-1]]
    found = [run(blobs(gap=3), k=3, labels=form).k for form in forms]
    assert 0.8 < found[0]["agreement"][0] < 1
    assert all(np.allclose(each.to_numpy(), found[0].to_numpy()) for each in found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 91}, "below the number of items, 90"),
        ({"k": 1}, "at least 2"),
        ({"k": "2-4"}, "got '2-4'"),
        ({"linkage": "ward.D2"}, "needs --method hclust"),
        ({"column": "class"}, "needs --labels"),
        ({"subsample": 0.02}, "fewer than 2 of 90"),
        ({"labels": pd.DataFrame({"a": 1, "b": 2}, list("012"))}, "name the column"),
        ({"labels": {"x": "a"}}, "gives a class to none"),
        ({"distance": "manhattan"}, "use --method pam"),
        ({"method": lambda points, k: [0]}, "must give each of 90"),
        ({"method": DBSCAN(), "k": 2}, "leave out k"),
    ],
)
def test_bad_input_is_explained(options, message):
    with pytest.raises(wideboot.InputError, match=message):
        run(blobs(), **options)


def test_a_k_that_no_replicate_reaches_is_said_in_words():
    text = wideboot.summary(run(blobs(n=20), k=19, labels=np.arange(20) % 3))
    assert "Left out up to 20 replicates" in text
    assert "nan" not in text


def test_values_that_would_overflow_are_refused():
    with pytest.raises(wideboot.InputError, match="rescale"):
        run(blobs() * 1e200)


def with_gaps(points, seed):
    return np.where(np.random.default_rng(seed).random(points.shape) < 0.2, np.nan, points)


def test_missing_values_neither_make_clusters_nor_hide_them():
    options = {"method": "pam", "distance": "euclidean", "k": [2, 3, 4], "references": 19}
    long = [blobs(seed, 40, 30, gap=0) + 3 * blobs(50 + seed, 40, 3, 0)[:, :1] for seed in range(6)]
    found = [run(with_gaps(each, 0), **options, n_resamples=2).recommended_k for each in long]
    assert found.count(1) >= 5
    three = np.tile(blobs(n=45, width=3), 8) + blobs(1, 45, 24, gap=0)
    assert run(with_gaps(three, 0), **options).recommended_k == 3


@pytest.mark.parametrize("shape", [(12, 200), (80, 40)])
def test_imputed_values_keep_the_long_axis_and_the_noise(shape):
    rng = np.random.default_rng(0)
    values = 2 * np.outer(*map(rng.standard_normal, shape)) + rng.normal(size=shape)
    gappy = with_gaps(values, 1)
    whole = completed(gappy, 0)
    assert np.array_equal(whole[~np.isnan(gappy)], values[~np.isnan(gappy)])
    ours, true = (np.linalg.svd(each, compute_uv=False) for each in (whole, values))
    assert ours[0] == pytest.approx(true[0], rel=0.04)
    assert np.linalg.norm(ours[1:]) == pytest.approx(np.linalg.norm(true[1:]), rel=0.1)


@pytest.mark.parametrize("method", ["kmeans", "pam", "hclust"])
def test_a_tie_between_two_splits_is_not_stable(method):
    corners = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1.0]], 5, axis=0)
    every_item = np.ones((300, 20), int)
    options = {"method": method, "distance": "euclidean", "k": 2, "n_resamples": None}
    together = run(corners, **options, replicates=every_item).consensus[2]
    assert together[0, 5] == pytest.approx(together[0, 10], abs=0.2)  # the square is symmetric
    assert together[0, 1] == 1


def test_k_stops_at_the_items_that_differ():
    two = np.repeat([[0, 0, 1.0], [3, 1, 0]], 10, axis=0)
    assert run(two, references=19).recommended_k == 2
    with pytest.raises(wideboot.InputError, match="above the 2 items that differ"):
        run(two, k=3)
    with pytest.raises(wideboot.InputError, match="all 10 items have the same values"):
        run(two[:10])


def test_an_outlier_is_not_passed_off_as_a_group():
    points = blobs(n=30, gap=0)
    points[7] += 20
    text = wideboot.summary(run(points, k=2, references=19))
    assert "Recommended k = 1" in text
    assert "clusters hold 29 and 1 items" in text
    assert "outliers rather than groups: '7'" in text


def test_row_numbers_in_a_table_of_labels_are_not_taken_for_names(tmp_path):
    items = np.random.default_rng(0).permutation(90)
    table = pd.DataFrame({"item": items, "sex": "f", "class": items % 3})
    table.to_csv(tmp_path / "unclear.csv")
    with pytest.raises(wideboot.InputError, match="2 columns could be the names"):
        run(blobs(), labels=tmp_path / "unclear.csv", column="class")
    table.set_axis(range(1, 91)).to_csv(tmp_path / "saved.csv")
    for labels in (tmp_path / "saved.csv", table[["class", "sex", "item"]]):
        assert run(blobs(gap=20), k=3, labels=labels, column="class").k["agreement"][0] == 1


def test_the_only_k_tried_is_not_called_the_best():
    points = np.random.default_rng(0).normal(size=(60, 3)) + 12 * (np.arange(60) % 2)[:, None]
    one, several = (
        wideboot.summary(wideboot.stability(points, cluster="rows", k=k, n_resamples=20, rng=1))
        for k in (5, [2, 5])
    )
    assert "No other k was tried" in one
    assert "Recommended k = 2" in several
    assert "No other k" not in several
