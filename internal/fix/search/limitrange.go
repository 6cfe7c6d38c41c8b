package search

import (
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// resourceValue is one request or limit of one container.
type resourceValue struct {
	container string
	name      corev1.ResourceName
	isLimit   bool
	amount    resource.Quantity
}

// String gives "request 100m CPU" or "memory limit 1Gi".
func (v resourceValue) String() string {
	kind := "request"
	if v.isLimit {
		kind = "limit"
	}
	if v.name == corev1.ResourceCPU {
		return kind + " " + amountOf(v.name, v.amount.MilliValue())
	}
	return fmt.Sprintf("%s %s %s", v.name, kind, v.amount.String())
}

func (v resourceValue) applyTo(spec *corev1.PodSpec) {
	switch c := containerNamed(spec, v.container); {
	case c == nil:
	case v.isLimit:
		setResource(&c.Resources.Limits, v.name, v.amount)
	default:
		setResource(&c.Resources.Requests, v.name, v.amount)
	}
}

// setResources makes the candidate that sets those values, and lists them after the summary.
func (p *proposer) setResources(field, summary string, values []resourceValue) []candidate {
	if len(values) == 0 {
		return nil
	}
	var ids, figures []string
	for _, v := range values {
		ids = append(ids, fmt.Sprintf("%s %s %t %s", v.container, v.name, v.isLimit, v.amount.String()))
		figure := v.String()
		if len(containers(p.template())) > 1 {
			figure += " for " + v.container
		}
		figures = append(figures, figure)
	}
	return []candidate{p.editPodSpec(proposal{
		action: finding.SetResources, cost: costMild, field: field, value: strings.Join(ids, ","),
		summary: summary + ": " + phrase.List(figures, 6),
	}, func(spec *corev1.PodSpec) {
		for _, v := range values {
			v.applyTo(spec)
		}
	})}
}

// fitLimitRanges moves each request and limit to the nearest value that the LimitRanges allow.
func (p *proposer) fitLimitRanges() []candidate {
	var values []resourceValue
	for _, c := range containers(&p.Pod.Spec) {
		if !p.inTemplate(c.Name) {
			continue
		}
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
			oldRequest := kube.Units(name, c.Resources.Requests[name])
			oldLimit := kube.Units(name, c.Resources.Limits[name])
			request, limit := p.nearestAllowed(name, oldRequest, oldLimit)
			if request != oldRequest {
				values = append(values, resourceValue{container: c.Name, name: name, amount: quantity(name, request)})
			}
			if limit != oldLimit {
				values = append(values, resourceValue{container: c.Name, name: name, isLimit: true, amount: quantity(name, limit)})
			}
		}
	}
	return p.setResources("LimitRange", fmt.Sprintf("bring %s within the LimitRange, if the app can run with these values", p.Workload), values)
}

// nearestAllowed returns the request and the limit nearest to a container's that the LimitRanges allow. Zero is none.
func (p *proposer) nearestAllowed(name corev1.ResourceName, oldRequest, oldLimit int64) (request, limit int64) {
	perPod := p.allowed(corev1.LimitTypePod, name)
	allowed := p.allowed(corev1.LimitTypeContainer, name).withShareOf(perPod, runningContainers(p.Pod))
	request = min(max(oldRequest, allowed.min), allowed.max)
	limit = min(oldLimit, allowed.max)

	// A maximum for the pod, and a ratio, hold only if the container has a limit.
	needsLimit := perPod.hasMax() || (request > 0 && allowed.hasRatio())
	if oldLimit > 0 || needsLimit {
		limit = max(limit, request)
	}
	if limit == 0 && perPod.hasMax() {
		limit = allowed.max
	}

	leastForRatio := int64(math.Ceil(float64(limit) / allowed.ratio))
	switch {
	case request >= leastForRatio:
	case p.hasLoweredRequest(name):
		// A larger request would keep what the app may use, but undo the cut that has made the pod fit.
		limit = int64(float64(request) * allowed.ratio)
	default:
		request = min(limit, divideUp(leastForRatio, stepOf(name))*stepOf(name))
	}
	return request, limit
}

func runningContainers(pod *corev1.Pod) int64 {
	return int64(len(slices.DeleteFunc(kube.Containers(pod), func(c kube.Container) bool { return c.Init })))
}

// allowedRange is what the LimitRanges allow of one resource, in the scheduler's units.
type allowedRange struct {
	min, max int64
	// ratio is the largest that the limit divided by the request may be.
	ratio float64
}

func (r allowedRange) hasMax() bool   { return r.max < math.MaxInt64 }
func (r allowedRange) hasRatio() bool { return !math.IsInf(r.ratio, 1) }

// withShareOf narrows a container's range to an equal share of the pod's.
func (r allowedRange) withShareOf(pod allowedRange, containers int64) allowedRange {
	return allowedRange{
		min:   max(r.min, divideUp(pod.min, containers)),
		max:   min(r.max, pod.max/containers),
		ratio: min(r.ratio, pod.ratio),
	}
}

func (p *proposer) allowed(kind corev1.LimitType, name corev1.ResourceName) allowedRange {
	allowed := allowedRange{max: math.MaxInt64, ratio: math.Inf(1)}
	for _, limitRange := range p.world.LimitRanges.In(p.Workload.Namespace) {
		for _, item := range limitRange.Spec.Limits {
			if item.Type != kind {
				continue
			}
			allowed.min = max(allowed.min, kube.Units(name, item.Min[name]))
			if most, set := item.Max[name]; set {
				allowed.max = min(allowed.max, kube.Units(name, most))
			}
			if ratio, set := item.MaxLimitRequestRatio[name]; set {
				allowed.ratio = min(allowed.ratio, ratio.AsApproximateFloat64())
			}
		}
	}
	return allowed
}
