package admission

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/kube/schema"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func (q *inquiry) quota(v *rule.Verdict) {
	rule.List(q.Pass, &q.Quotas, q.namespace())
	v.SetSharedCulprit(finding.Ref{Kind: "ResourceQuota", Namespace: q.namespace(), Name: q.Name})
	v.Variant = string(q.Sign)
	if q.Name != "" && q.Quotas.Presence(q.namespace(), q.Name) == snapshot.Missing {
		q.mended = fmt.Sprintf("quota %q is gone", q.Name)
		return
	}
	switch q.Sign {
	case message.QuotaUsedUp:
		q.usedUp(v, q.Quotas.Get(q.namespace(), q.Name))
	case message.QuotaDemands:
		q.demands(v)
	case message.QuotaScopeMissing:
		v.SetSummary("the cluster admits pods of this scope only where a ResourceQuota covers it, and namespace %s has none: %s", q.namespace(), phrase.Quote(q.Detail))
		if class := q.pod.Spec.PriorityClassName; class != "" {
			v.AddDetail("its pods have priority class %s", class)
		}
		v.AddWeakeningFix("if it is meant to have that scope, create a ResourceQuota in %s whose scopeSelector matches it", q.namespace())
		v.AddFix(finding.Restarts, "give %s a priorityClassName that needs no quota", q.author)
	default:
		v.SetSummary("quota %q admits nothing: %s", q.Name, q.Means)
		v.AddFix(finding.Safe, "%s", q.Remedy)
	}
}

func (q *inquiry) usedUp(v *rule.Verdict, quota *corev1.ResourceQuota) {
	used, hard := q.Used, q.Limited
	if quota != nil && len(quota.Status.Hard) > 0 && !q.word.fresh && q.showsLimits(quota) {
		used, hard = quota.Status.Used, quota.Status.Hard
	}
	lacking := max(1, int64(q.workload.Desired-q.workload.Existing))
	thing := strings.TrimSuffix(q.Object, "s")
	var short []string
	raised := corev1.ResourceList{}
	for _, name := range kube.ResourceNames(q.Requested) {
		each, have := q.Requested[name], used[name]
		limit, limited := hard[name]
		over := sum(have, each, 1)
		over.Sub(limit)
		if !limited || over.Sign() <= 0 {
			continue
		}
		short = append(short, string(name))
		raised[name] = sum(have, each, lacking)
		v.MeasureQuota(finding.Ref{Kind: "ResourceQuota", Namespace: q.namespace(), Name: q.Name}, name, each, have, limit)
		v.AddDetail("%s: %s of %s is used and a new %s needs %s, which is %s too much", name, have.String(), limit.String(), thing, each.String(), over.String())
		if quota != nil {
			v.Cite(quota, "%s: %s used of %s", name, have.String(), limit.String())
		}
	}
	switch {
	case len(q.Requested) == 0, len(short) == 0 && quota == nil:
		v.SetSummary("quota %q has no room for another %s", q.Name, thing)
		v.ToConfirm(q.Kubectl.On("describe", v.Culprit))
		v.AddFix(finding.Safe, "see what uses quota %q; free what is not needed, or ask its owner to raise it", q.Name).WithCommands(q.Kubectl.On("describe", v.Culprit))
		return
	case len(short) == 0:
		q.mended = fmt.Sprintf("quota %q has room now", q.Name)
		return
	}
	v.SetSummary("another %s would exceed quota %q in %s", thing, q.Name, phrase.List(short, 4))
	var targets []string
	for _, name := range kube.ResourceNames(raised) {
		amount := raised[name]
		targets = append(targets, fmt.Sprintf("%s to %s", name, amount.String()))
	}
	patch := kubectl.JSON(kubectl.Nest(raised, "spec", "hard"))
	v.AddFix(finding.Safe, "see what uses quota %q; free what is not needed, or ask its owner to raise %s", q.Name, phrase.List(targets, 4)).WithCommands(q.Kubectl.On("describe", v.Culprit))
	v.AddWeakeningFix("raise quota %q: %s", q.Name, phrase.List(targets, 4)).WithAction(finding.RaiseQuota).WithCommands(q.thenNudge(q.Kubectl.On("patch", v.Culprit, "--type=merge", "-p", patch))...)
	if q.surges() {
		v.AddDetail("the rollout starts a new pod before it stops an old one, so it needs room in the quota beyond its replicas")
		v.AddFix(finding.Restarts, "let %s stop an old pod first: maxSurge 0, maxUnavailable 1", q.author).WithAction(finding.SetStrategy)
	}
	v.AddFix(finding.Restarts, "ask for less in %s, if the app can run with that", q.author).WithAction(finding.SetResources)
}

// showsLimits is false of a quota whose source leaves out a resource that the refusal names.
func (q *inquiry) showsLimits(quota *corev1.ResourceQuota) bool {
	return q.Shows(quota, snapshot.Spec) || !slices.ContainsFunc(kube.ResourceNames(q.Requested), func(name corev1.ResourceName) bool {
		_, shown := quota.Status.Hard[name]
		return !shown
	})
}

// knowsLimitRanges is true if every LimitRange of the namespace was seen with its limits. A table has only their names.
func (q *inquiry) knowsLimitRanges() bool {
	return q.LimitRanges.Coverage(q.namespace()) == snapshot.Complete && !slices.ContainsFunc(q.LimitRanges.In(q.namespace()), func(r *corev1.LimitRange) bool {
		return len(r.Spec.Limits) == 0 && !q.Shows(r, snapshot.Spec)
	})
}

// surges is true if the refused pod is a Deployment's replacement for pods that still run.
func (q *inquiry) surges() bool {
	d, ok := q.Find(q.author).(*appsv1.Deployment)
	return ok && d.Status.Replicas > d.Status.UpdatedReplicas && d.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType
}

func sum(base, each resource.Quantity, times int64) resource.Quantity {
	total := each.DeepCopy()
	total.Mul(times)
	total.Add(base)
	return total
}

func (q *inquiry) demands(v *rule.Verdict) {
	ranges := rule.ListOptional(q.Pass, &q.LimitRanges, q.namespace())
	if len(ranges) > 0 && q.Quotas.Get(q.namespace(), q.Name) != nil && q.passes(cause.QuotaExceeded, message.QuotaDemands) {
		q.mended = fmt.Sprintf("LimitRange %q now fills in what the quota demands", ranges[0].Name)
		return
	}
	v.SetSummary("quota %q admits only pods that state %s", q.Name, phrase.Quote(q.Detail))
	v.AddDetail("a quota on a request or a limit makes it compulsory for every container, init containers and injected sidecars included")
	v.AddFix(finding.Restarts, "set them under resources in %s", q.author).WithAction(finding.SetResources)
	v.AddFix(finding.Restarts, "add a LimitRange with defaults to namespace %s; its limits then bind every new pod there that sets none", q.namespace())
}

// passes is true if the whole pod template is known and a replay meets no such refusal.
func (q *inquiry) passes(code cause.Code, sign message.Sign) bool {
	if len(q.pod.Spec.Containers) == 0 || !q.Shows(q.workload.Object, snapshot.Spec) || q.Object != "pods" {
		return false
	}
	return !slices.ContainsFunc(admit.Replay(q.Snapshot, q.pod).Refusals, func(text string) bool {
		refusal := message.Admission(text)
		return refusal.Cause == code && refusal.Sign == sign
	})
}

func (q *inquiry) invalid(v *rule.Verdict) {
	if q.Sign == message.RequestOverLimit && q.defaultedLimit(v) {
		return
	}
	v.SetSummary("the API server rejects it as invalid: %s", phrase.Quote(q.Detail))
	if q.Means != "" {
		v.SetSummary("%s: %s", q.Means, phrase.Quote(q.Detail))
	}
	if q.Sign == message.UnknownField {
		q.misplaced(v)
	}
	if q.Sign == message.RequestOverLimit {
		v.AddDetail("if the container sets no %s limit, the limit is a LimitRange's default", q.Resource)
		v.ToConfirm(q.Kubectl.Command(q.namespace(), "describe", "limitrange"))
	}
	if q.author.Kind == "Job" && message.Immutable(q.Detail) {
		v.AddFix(finding.Safe, "a Job cannot be changed so: apply it under a new name, once it is fine to run it again")
		v.AddFix(finding.Destructive, "delete %s with its pods and their logs, and apply it again, which runs it anew", q.author).WithCommands(q.Kubectl.On("delete", q.author))
		return
	}
	v.AddFix(finding.Restarts, "%s in %s", phrase.Or(q.Remedy, "correct that field"), q.author)
}

// misplaced says where an unknown field belongs.
func (q *inquiry) misplaced(v *rule.Verdict) {
	kind, path, name := message.Misplaced(q.Detail)
	if r := snapshot.ResourceFor("", cmp.Or(kind, q.workload.Ref.Kind)); r != nil {
		switch advice := schema.Place(reflect.TypeOf(r.New()), path, name, nil); {
		case advice.Spelling != "":
			v.AddDetail("%s was probably meant", advice.Spelling)
		case advice.Home != nil:
			v.AddDetail("%s belongs %s. Wrong indentation is the likely reason; in a Helm template, a wrong nindent", name, advice.Under(path))
			v.AddFix(finding.Restarts, "move %s %s in %s", name, advice.Under(path), q.author)
		}
	}
}
