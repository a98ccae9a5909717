"""From the keywords of `fit`, taken together, to a `Spec`."""

from collections.abc import Mapping
from typing import Any

from statreg.covariance import CovarianceEstimator, DesignBased
from statreg.errors import StatregError, check_choice, listing
from statreg.methods import Method
from statreg.model_frame import RowOptions
from statreg.model_frame.rows import CLUSTERS
from statreg.spec.covariance import choose_covariance
from statreg.spec.keywords import RIVALS, ROW_OPTIONS, applicable, checked, look_up, owners, private_copy
from statreg.spec.types import BestSubset, PenaltyKind, PenaltySpec, Shrinkage, Spec, WeightRole
from statreg.tuning.rules import Rule, Tuning

TIME_LIMIT = 60.0  # seconds
Options = Mapping[str, Any]


def resolve(keywords: Options, role: WeightRole = WeightRole.PRECISIONS) -> Spec:
    """None stands for an option that was not given."""
    given = {name: private_copy(value) for name, value in keywords.items() if value is not None}
    method, kind = look_up(given.get("method", "ols"), given.get("penalty"))
    options = _checked(given, method, kind)
    if role is WeightRole.SAMPLING:
        options["sampling_weights"] = options.pop("weights")
    method = method.configured(options)
    covariance = choose_covariance(method, options, role)
    penalty = _penalty(kind, method, options) if kind else None
    rows = _row_options(method, penalty, covariance, options)
    return Spec(method, penalty, covariance, rows, options.get("seed", 0), options.get("progress"), given, role)


def has_closed_form_rules(method: Method, kind: PenaltyKind | None, clustered: bool) -> bool:
    """Leaving out a row has a formula only for ridge least squares, and is the wrong test for clusters."""
    return kind is not None and Rule.LOO in kind.rules and method.loss.is_quadratic and not clustered


def _checked(given: Options, method: Method, kind: PenaltyKind | None) -> dict[str, Any]:
    allowed, options = applicable(method, kind), {}
    for name, value in given.items():
        if name not in allowed and not _is_true_anyway(name, value, kind):
            subject = f"method={given.get('method', 'ols')!r}"
            if "penalty" in given:
                subject += f" with penalty={given['penalty']!r}"
            raise StatregError(f"{name}= does not apply to {subject}. It belongs to {listing(owners(name))}.")
        options[name] = checked(name, value)
    for first, second in RIVALS:
        if first in given and second in given:
            raise StatregError(f"Give {first}= or {second}=, not both: each decides the other.")
    return options | {"penalty": kind and kind.name}


def _is_true_anyway(name: str, value: Any, kind: PenaltyKind | None) -> bool:
    """Whether an option that does not apply only says what the fit does in any case."""
    if name == "firth":
        return not value
    return name == "standardize" and kind is not None and value is True


def _penalty(kind: PenaltyKind, method: Method, options: Options) -> PenaltySpec:
    tuning, keep = _tuning(kind, method, options), options.get("keep", ())
    if kind.searches_subsets:
        return BestSubset(kind, tuning, keep, options.get("by") == "column", options.get("time_limit", TIME_LIMIT))
    if tuning.bound == 0 and not kind.l1_ratio:
        raise StatregError("bound= must be positive for ridge, which reaches zero only as lam goes to infinity.")
    return Shrinkage(kind, tuning, keep, options.get("l1_ratio", kind.l1_ratio), options.get("standardize", True))


def _tuning(kind: PenaltyKind, method: Method, options: Options) -> Tuning:
    closed_form = has_closed_form_rules(method, kind, "cluster" in options)
    has_likelihood = method.loss.likelihood is not None and "sampling_weights" not in options
    grid, folds = options.get("grid"), options.get("folds")
    name = next((name for name in ("lam", "bound", "size") if name in options), None)
    rule = None
    if name is None:
        rule = Rule.CV if folds is not None else _default_rule(kind, has_likelihood, closed_form)
    elif isinstance(options[name], str):
        check_choice(name, options[name], [known.value for known in kind.rules])
        rule = Rule(options[name])
    if rule and rule.is_closed_form and not closed_form:
        raise StatregError(f'lam={rule.value!r} is exact only for least squares without clusters. Use lam="cv".')
    if rule and rule.is_criterion and not has_likelihood:
        subject = "a fit with sampling weights" if method.loss.likelihood else f"method={method.name!r}"
        raise StatregError(f'{name}={rule.value!r} needs a likelihood, and {subject} has none. Use "cv".')
    if grid is not None and not rule:
        raise StatregError(
            'grid= lists the candidates for a rule such as "cv", so it does not apply to a fixed penalty.'
        )
    if folds is not None and not (rule and rule.uses_folds):
        raise StatregError('folds= applies only when the penalty is chosen by "cv" or "cv1se".')
    if kind.searches_subsets and grid is not None and (name == "lam" or (grid % 1).any()):
        raise StatregError("For subsets, grid= lists whole numbers of terms, and goes with a rule for size=.")
    if not rule:
        return Tuning(lam=options.get("lam"), bound=options.get("bound"), size=options.get("size"))
    if folds is None or isinstance(folds, int):
        return Tuning(rule, grid=grid, folds=folds)
    return Tuning(rule, grid=grid, labelled_folds=True)


def _default_rule(kind: PenaltyKind, has_likelihood: bool, closed_form: bool) -> Rule:
    if kind.searches_subsets and has_likelihood:
        return Rule.BIC
    return Rule.LOO if closed_form else Rule.CV


def _row_options(
    method: Method, penalty: PenaltySpec | None, covariance: CovarianceEstimator, options: Options
) -> RowOptions:
    columns = {name: options[name] for name in ROW_OPTIONS if name in options}
    columns.update(zip(CLUSTERS, options.get("cluster", ())))
    in_order = covariance.dependence.lags is not None
    if penalty and penalty.tuning.labelled_folds:
        columns["folds"] = options["folds"]
    elif penalty and penalty.tuning.uses_folds:
        in_order = True  # seeded folds go by the rows' order
    support, must_be_complete = method.support(covariance), options.get("missing") == "raise"
    weighting = method.weights_scale_residuals and "weights" in options, isinstance(covariance, DesignBased)
    return RowOptions(columns, support, options.get("event"), must_be_complete, in_order, *weighting)
