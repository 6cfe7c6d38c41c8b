package admission

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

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

func (c *checker) explainLimitRange(v *rule.Verdict) {
	limitRanges := rule.List(c.Pass, &c.LimitRanges, c.namespace())
	blamed := withBound(limitRanges, c.refusal.Bounds)
	inForce := blamed != nil
	// A simulation alone would miss a sidecar that a webhook adds, so the bound itself must be gone too.
	if !inForce && c.knowsLimitRanges() && c.passesNow() {
		c.markResolved("the LimitRange allows it now")
		return
	}
	if len(limitRanges) == 1 {
		blamed = limitRanges[0]
	}
	title := "a LimitRange in namespace " + c.namespace()
	if blamed != nil {
		v.Culprit = snapshot.RefOf(blamed)
		title = fmt.Sprintf("LimitRange %q", blamed.Name)
	} else {
		v.ToConfirm(c.describeLimitRangesCommand())
	}
	v.SetSummary("its %s violate %s: %s", c.refusal.Object, title, c.quotedDetail())
	violators := c.noteViolators(v, inForce)
	if violators.injected != "" {
		v.AddFix(finding.Restarts, "make the webhook give %s requests and limits within those bounds, "+
			"in its own settings or through the pod annotations that it reads", violators.injected)
	}
	if violators.includeTemplate() {
		v.AddFix(finding.Restarts, "bring the requests and limits of %s within those bounds", c.owner).WithAction(finding.SetResources)
	}
	v.AddWeakeningFix("widen %s", title)
}

func (c *checker) describeLimitRangesCommand() string {
	return c.Kubectl.Command(c.namespace(), "describe", "limitrange")
}

// knowsLimitRanges reports whether every LimitRange of the namespace was seen with its limits, and not just by name.
func (c *checker) knowsLimitRanges() bool {
	if c.LimitRanges.Coverage(c.namespace()) != snapshot.Complete {
		return false
	}
	onlyNamed := func(r *corev1.LimitRange) bool { return len(r.Spec.Limits) == 0 && !c.Shows(r, snapshot.Spec) }
	return !slices.ContainsFunc(c.LimitRanges.In(c.namespace()), onlyNamed)
}

// withBound returns the first LimitRange that has one of the bounds, or nil.
func withBound(limitRanges []*corev1.LimitRange, bounds []resource.Quantity) *corev1.LimitRange {
	for _, limitRange := range limitRanges {
		for _, item := range limitRange.Spec.Limits {
			if hasBound(item, bounds) {
				return limitRange
			}
		}
	}
	return nil
}

func hasBound(item corev1.LimitRangeItem, bounds []resource.Quantity) bool {
	for _, list := range []corev1.ResourceList{item.Min, item.Max, item.MaxLimitRequestRatio} {
		for _, bound := range list {
			if slices.ContainsFunc(bounds, bound.Equal) {
				return true
			}
		}
	}
	return false
}

// violators names the containers that a LimitRange refuses: those of the template, and those that a webhook injects.
type violators struct{ own, injected string }

// includeTemplate reports whether the template has to change, which is assumed if no container is known to be at fault.
func (v violators) includeTemplate() bool { return v.own != "" || v.injected == "" }

// noteViolators finds them and adds them to the verdict. With inForce, the bounds in the refusal are known to still exist.
func (c *checker) noteViolators(v *rule.Verdict, inForce bool) violators {
	if !c.knowsRefusedPod() {
		return violators{}
	}
	own := c.outOfBounds(kube.Containers(c.pod))
	found := violators{own: phrase.List(own, 4), injected: phrase.List(c.outOfBounds(c.injectedContainers()), 4)}
	if found.own != "" {
		v.AddDetail("%s %s the LimitRange", found.own, phrase.Plural(len(own), "violates", "violate"))
	}
	switch {
	case found.injected != "":
		v.AddDetail("its existing pods show that a webhook adds %s, which violates the LimitRange, so changing the template is not enough", found.injected)
	case inForce && !c.templateExplainsRefusal():
		found.injected = "the container that it adds"
		v.AddDetail("some of the refused values are not in the template, so a webhook probably adds a container with them")
	}
	v.NoSearch = found.injected != ""
	return found
}

// containerViolations returns what the LimitRanges object to in the pod's containers.
func (c *checker) containerViolations(pod *corev1.Pod) []string {
	return message.ContainerLimits(strings.Join(admit.Limit(c.Snapshot, pod).Refusals, "\n"))
}

func (c *checker) templateExplainsRefusal() bool {
	return sets.New(c.containerViolations(c.pod)...).HasAll(message.ContainerLimits(c.refusal.Detail)...)
}

// outOfBounds lists those of the containers that the LimitRanges refuse, each taken alone.
func (c *checker) outOfBounds(containers []kube.Container) (titles []string) {
	for _, container := range containers {
		alone := &corev1.Pod{ObjectMeta: c.pod.ObjectMeta, Spec: corev1.PodSpec{Containers: []corev1.Container{*container.Container}}}
		if len(c.containerViolations(alone)) > 0 {
			titles = append(titles, container.Title())
		}
	}
	return titles
}

// injectedContainers returns the containers of an existing pod that are not in the template that it was made from.
func (c *checker) injectedContainers() []kube.Container {
	for _, pod := range c.PodsUnder(c.owner) {
		template := c.templateOf(pod)
		if template == nil {
			continue
		}
		inTemplate := sets.New[string]()
		for _, container := range slices.Concat(template.Spec.InitContainers, template.Spec.Containers) {
			inTemplate.Insert(container.Name)
		}
		return slices.DeleteFunc(kube.Containers(pod), func(container kube.Container) bool { return inTemplate.Has(container.Name) })
	}
	return nil
}

// templateOf returns the template that the pod was made from, or nil if that is not known in full.
func (c *checker) templateOf(pod *corev1.Pod) *corev1.PodTemplateSpec {
	lineage := c.Snapshot.Lineage(pod)
	if len(lineage) < 2 {
		return nil
	}
	controller, known := kube.WorkloadOf(lineage[1].Object)
	if !known || !c.Shows(controller.Object, snapshot.Spec) || !rollout.Current(c.Snapshot, controller.Object, pod) {
		return nil
	}
	return controller.Template
}

// explainDefaultLimit covers a container whose request is above the default limit of a LimitRange. It is false for any other.
func (c *checker) explainDefaultLimit(v *rule.Verdict) bool {
	name := corev1.ResourceName(c.refusal.Resource)
	limitRanges := rule.List(c.Pass, &c.LimitRanges, c.namespace())
	setsLimitBelowRequest := func(container kube.Container) bool {
		limit, set := container.Resources.Limits[name]
		return set && limit.Cmp(container.Resources.Requests[name]) < 0
	}
	if kube.AnyContainer(c.pod, setsLimitBelowRequest) {
		return false
	}
	limitRange, limit := defaultLimit(limitRanges, name)
	inForce := limitRange != nil && limit == message.ExceededLimit(c.refusal.Detail)
	if !inForce && c.knowsLimitRanges() && c.passesNow() {
		c.markResolved("no default limit is below its request now")
		return true
	}
	if limitRange == nil {
		return false
	}
	v.Cause = cause.LimitRangeViolation
	v.Culprit = snapshot.RefOf(limitRange)
	title := kube.ResourceTitle(name)
	v.SetSummary("a container sets no %s limit and gets %s from LimitRange %q, which is below its request: %s",
		title, limit, limitRange.Name, c.quotedDetail())
	v.Cite(limitRange, "default %s limit: %s", title, limit)
	violators := c.noteViolators(v, inForce)
	if violators.injected != "" {
		v.AddFix(finding.Restarts, "make the webhook give %s its own %s limit, at least as large as its request", violators.injected, title)
	}
	if violators.includeTemplate() {
		v.AddFix(finding.Restarts, "give %s of %s its own %s limit, at least as large as its request",
			phrase.Or(violators.own, "that container"), c.owner, title).WithAction(finding.SetResources)
	}
	return true
}

// defaultLimit returns the first LimitRange that gives containers a limit on the resource, or nil, and that limit.
func defaultLimit(limitRanges []*corev1.LimitRange, name corev1.ResourceName) (*corev1.LimitRange, string) {
	for _, limitRange := range limitRanges {
		for _, item := range limitRange.Spec.Limits {
			if limit, set := item.Default[name]; set && item.Type == corev1.LimitTypeContainer {
				return limitRange, limit.String()
			}
		}
	}
	return nil, ""
}
