package admission

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func (q *inquiry) limitRange(v *rule.Verdict) {
	ranges := rule.List(q.Pass, &q.LimitRanges, q.namespace())
	// The replay alone would miss a sidecar that a webhook adds, so the bound itself must be gone too.
	blamed := slices.IndexFunc(ranges, func(r *corev1.LimitRange) bool { return hasBound(r, q.Bounds) })
	if blamed < 0 && q.knowsLimitRanges() && q.passes(cause.LimitRangeViolation, "") {
		q.mended = "the LimitRange allows it now"
		return
	}
	which := "a LimitRange in namespace " + q.namespace()
	if blamed >= 0 || len(ranges) == 1 {
		v.Culprit = snapshot.RefOf(ranges[max(blamed, 0)])
		which = fmt.Sprintf("LimitRange %q", v.Culprit.Name)
	} else {
		v.ToConfirm(q.Kubectl.Command(q.namespace(), "describe", "limitrange"))
	}
	v.SetSummary("its %s are outside %s: %s", q.Object, which, phrase.Quote(q.Detail))
	own, injected := q.offenders(v, blamed >= 0)
	if injected != "" {
		v.AddFix(finding.Restarts, "have the webhook give %s requests and limits within those bounds, in its own settings or by the pod annotations that it reads", injected)
	}
	if own != "" || injected == "" {
		v.AddFix(finding.Restarts, "bring the requests and limits of %s within those bounds", q.author).WithAction(finding.SetResources)
	}
	v.AddWeakeningFix("widen %s", which)
}

// offenders names the containers that the LimitRanges refuse: the template's own, and those that a webhook adds.
// With boundsStand, the bounds in the refusal are known to be in force.
func (q *inquiry) offenders(v *rule.Verdict, boundsStand bool) (own, injected string) {
	if q.Object != "pods" || len(q.pod.Spec.Containers) == 0 || !q.Shows(q.workload.Object, snapshot.Spec) {
		return "", ""
	}
	own, injected = q.outOfBounds(kube.Containers(q.pod)), q.outOfBounds(q.injectedContainers())
	replayed := message.ContainerLimits(strings.Join(admit.Limit(q.Snapshot, q.pod).Refusals, "\n"))
	unexplained := slices.ContainsFunc(message.ContainerLimits(q.Detail), func(clause string) bool { return !slices.Contains(replayed, clause) })
	if own != "" {
		v.AddDetail("the template is out of bounds in %s", own)
	}
	switch {
	case injected != "":
		v.AddDetail("its existing pods show that a webhook adds %s, which is out of bounds, so no change to the template's own containers is enough", injected)
	case unexplained && boundsStand:
		injected = "the container that it adds"
		v.AddDetail("the template does not have all the figures that are refused, so a webhook probably adds a container with them")
	}
	v.NoSearch = injected != ""
	return own, injected
}

// injectedContainers returns those of an existing pod that were not in the template that it was made from.
func (q *inquiry) injectedContainers() []kube.Container {
	for _, pod := range q.PodsUnder(q.author) {
		lineage := q.Snapshot.Lineage(pod)
		owner, known := kube.WorkloadOf(lineage[min(1, len(lineage)-1)].Object)
		if !known || !q.Shows(owner.Object, snapshot.Spec) || !rollout.Current(q.Snapshot, owner.Object, pod) {
			continue
		}
		written := kube.Containers(&corev1.Pod{Spec: owner.Template.Spec})
		return slices.DeleteFunc(kube.Containers(pod), func(c kube.Container) bool {
			return slices.ContainsFunc(written, func(own kube.Container) bool { return own.Name == c.Name })
		})
	}
	return nil
}

// outOfBounds lists those of the containers that the LimitRanges refuse one by one.
func (q *inquiry) outOfBounds(containers []kube.Container) string {
	var titles []string
	for _, c := range containers {
		alone := &corev1.Pod{ObjectMeta: q.pod.ObjectMeta, Spec: corev1.PodSpec{Containers: []corev1.Container{*c.Container}}}
		if len(message.ContainerLimits(strings.Join(admit.Limit(q.Snapshot, alone).Refusals, "\n"))) > 0 {
			titles = append(titles, c.Title())
		}
	}
	return phrase.List(titles, 4)
}

func hasBound(limits *corev1.LimitRange, bounds []resource.Quantity) bool {
	for _, item := range limits.Spec.Limits {
		for _, list := range []corev1.ResourceList{item.Min, item.Max, item.MaxLimitRequestRatio} {
			for _, bound := range list {
				if slices.ContainsFunc(bounds, bound.Equal) {
					return true
				}
			}
		}
	}
	return false
}

// defaultedLimit is true if a LimitRange gave the container a limit below its own request.
func (q *inquiry) defaultedLimit(v *rule.Verdict) bool {
	name := corev1.ResourceName(q.Resource)
	ranges := rule.List(q.Pass, &q.LimitRanges, q.namespace())
	ownLimit := slices.ContainsFunc(kube.Containers(q.pod), func(c kube.Container) bool {
		limit, set := c.Resources.Limits[name]
		return set && limit.Cmp(c.Resources.Requests[name]) < 0
	})
	if ownLimit {
		return false
	}
	limits, limit := defaultLimit(ranges, name)
	stands := limits != nil && limit.String() == message.ExceededLimit(q.Detail)
	if !stands && q.knowsLimitRanges() && q.passes(cause.InvalidManifest, message.RequestOverLimit) {
		q.mended = "no default limit lies below its request now"
		return true
	}
	if limits == nil {
		return false
	}
	v.Cause, v.Culprit = cause.LimitRangeViolation, snapshot.RefOf(limits)
	v.SetSummary("a container sets no %s limit and gets %s from LimitRange %q, which is below its request: %s", name, limit.String(), limits.Name, phrase.Quote(q.Detail))
	v.Cite(limits, "default %s limit: %s", name, limit.String())
	own, injected := q.offenders(v, stands)
	if injected != "" {
		v.AddFix(finding.Restarts, "have the webhook give %s its own %s limit, at least as large as its request", injected, name)
	}
	if own != "" || injected == "" {
		v.AddFix(finding.Restarts, "give %s of %s its own %s limit, at least as large as its request", phrase.Or(own, "that container"), q.author, name).WithAction(finding.SetResources)
	}
	return true
}

// defaultLimit returns the first LimitRange that gives containers a limit on the resource, or nil.
func defaultLimit(ranges []*corev1.LimitRange, name corev1.ResourceName) (*corev1.LimitRange, resource.Quantity) {
	for _, limits := range ranges {
		for _, item := range limits.Spec.Limits {
			if limit, set := item.Default[name]; set && item.Type == corev1.LimitTypeContainer {
				return limits, limit
			}
		}
	}
	return nil, resource.Quantity{}
}
