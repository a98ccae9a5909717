"""A `Spec` with changes. Earlier options stay unless the changes replace them or leave them nothing to apply to."""

from collections.abc import Mapping
from typing import Any

from statreg.covariance import CLUSTERED
from statreg.errors import StatregError
from statreg.methods import Method
from statreg.spec.keywords import COV_TYPES, METHOD_COVARIANCES, RIVALS, applicable, check_names, look_up
from statreg.spec.resolve import has_closed_form_rules, resolve
from statreg.spec.types import PENALTIES, PenaltyKind, Spec, WeightRole
from statreg.tuning.rules import Rule

Changes = Mapping[str, Any]  # None resets an option


def updated(old: Spec, changes: Changes, role: WeightRole = WeightRole.PRECISIONS) -> Spec:
    check_names(changes)
    method, kind = _method_and_penalty(old, changes)
    stale = old.given.keys() - applicable(method, kind)
    if method.name != old.method.name:
        stale.update(method.uninherited)
    for rivals in RIVALS:
        if any(changes.get(name) is not None for name in rivals):
            stale.update(rivals)
    stale |= _stale_covariance_options(old, method, changes) | _stale_tuning_options(old, method, kind, changes)
    kept = {name: value for name, value in old.given.items() if name not in stale}
    return resolve({**kept, **changes, "method": method.name, "penalty": kind and kind.name}, role)


def without_penalty(spec: Spec) -> Spec:
    """The same method, rows and covariance."""
    return updated(spec, {"penalty": None}, spec.weight_role)


def _method_and_penalty(old: Spec, changes: Changes) -> tuple[Method, PenaltyKind | None]:
    penalty = old.penalty and old.penalty.kind.name
    if "method" not in changes:
        return look_up(old.method.name, changes.get("penalty", penalty))
    method = changes["method"] or "ols"
    if str(method) in PENALTIES or old.given.get("method") in PENALTIES:  # a shorthand names the penalty too
        penalty = None
    return look_up(method, changes.get("penalty", penalty))


def _stale_covariance_options(old: Spec, method: Method, changes: Changes) -> set[str]:
    name, new = old.given.get("cov_type"), changes.get("cov_type")
    keeps_clusters = old.is_clustered and "cluster" not in changes
    if keeps_clusters and new in COV_TYPES and new not in (*CLUSTERED, "survey"):
        raise StatregError(f"cov_type={new!r} would ignore this fit's clusters. To drop them, give cluster=None too.")
    gains_or_loses_clusters = "cluster" in changes and old.is_clustered != (changes["cluster"] is not None)
    belongs_to_old_method = name in METHOD_COVARIANCES and name not in method.covariances
    becomes_survey = any(
        changes.get(key) is not None and key not in old.given for key in ("sampling_weights", "strata")
    )
    if gains_or_loses_clusters or belongs_to_old_method or becomes_survey:
        return {"cov_type", "lags"}
    return set() if changes.get("cov_type", name) == name else {"lags"}


def _stale_tuning_options(old: Spec, method: Method, kind: PenaltyKind | None, changes: Changes) -> set[str]:
    if old.penalty is None or kind is None:
        return set()
    stale: set[str] = set()
    rule = old.penalty.tuning.rule
    rule_lapses = rule and rule.is_closed_form and not has_closed_form_rules(method, kind, "cluster" in changes)
    if rule_lapses or kind.searches_subsets != old.penalty.kind.searches_subsets:  # a subset's lam has other units
        stale.update(("lam", "grid"))
    strength = next((changes[name] for name in ("lam", "size", "bound") if changes.get(name) is not None), None)
    if strength is None:
        return stale
    if not isinstance(strength, str):
        return stale | {"folds", "grid"}
    uses_folds = strength in (Rule.CV.value, Rule.CV1SE.value)
    return stale if uses_folds else stale | {"folds"}
