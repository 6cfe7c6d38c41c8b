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

// setting is one request or limit of one container.
type setting struct {
	container string
	limit     bool
	name      corev1.ResourceName
	amount    resource.Quantity
}

func (b *block) settings(price cost, what string, settings []setting, format string, args ...any) moves {
	if len(settings) == 0 {
		return nil
	}
	var figures []string
	for _, s := range settings {
		kind := "request"
		if s.limit {
			kind = "limit"
		}
		figure := fmt.Sprintf("%s %s %s", s.name, kind, s.amount.String())
		if len(containers(b.template())) > 1 {
			figure += " for " + s.container
		}
		figures = append(figures, figure)
	}
	return moves{b.spec(finding.SetResources, price, what, func(spec *corev1.PodSpec) {
		for _, c := range containers(spec) {
			for _, s := range settings {
				if s.container == c.Name && s.limit {
					put(&c.Resources.Limits, s.name, s.amount)
				} else if s.container == c.Name {
					put(&c.Resources.Requests, s.name, s.amount)
				}
			}
		}
	}, "%s: %s", fmt.Sprintf(format, args...), phrase.List(figures, 6))}
}

// bounds are what the LimitRanges allow of one resource, in the scheduler's units.
type bounds struct {
	least, most int64
	ratio       float64
}

func (b *block) bounds(kind corev1.LimitType, name corev1.ResourceName) bounds {
	allowed := bounds{0, math.MaxInt64, math.Inf(1)}
	for _, limits := range b.world.LimitRanges.In(b.Workload.Namespace) {
		for _, item := range limits.Spec.Limits {
			if item.Type != kind {
				continue
			}
			allowed.least = max(allowed.least, kube.Units(name, item.Min[name]))
			if most, set := item.Max[name]; set {
				allowed.most = min(allowed.most, kube.Units(name, most))
			}
			if ratio, set := item.MaxLimitRequestRatio[name]; set {
				allowed.ratio = min(allowed.ratio, ratio.AsApproximateFloat64())
			}
		}
	}
	return allowed
}

// withinLimits moves each request and limit to the nearest value that the LimitRanges allow.
func (b *block) withinLimits() moves {
	var settings []setting
	running := slices.DeleteFunc(kube.Containers(b.Pod), func(c kube.Container) bool { return c.Init })
	for _, c := range containers(&b.Pod.Spec) {
		if !slices.ContainsFunc(containers(b.template()), func(own *corev1.Container) bool { return own.Name == c.Name }) {
			continue
		}
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
			allowed, whole, sharing := b.bounds(corev1.LimitTypeContainer, name), b.bounds(corev1.LimitTypePod, name), int64(len(running))
			allowed = bounds{max(allowed.least, (whole.least+sharing-1)/sharing), min(allowed.most, whole.most/sharing), min(allowed.ratio, whole.ratio)}
			wasRequest, wasLimit := kube.Units(name, c.Resources.Requests[name]), kube.Units(name, c.Resources.Limits[name])
			request, limit := min(max(wasRequest, allowed.least), allowed.most), min(wasLimit, allowed.most)
			if wasLimit > 0 || whole.most < math.MaxInt64 || (request > 0 && !math.IsInf(allowed.ratio, 1)) {
				limit = max(limit, request)
			}
			if limit == 0 && whole.most < math.MaxInt64 {
				limit = allowed.most
			}
			// A larger request keeps what the program may use, but would undo a cut that has made the pod fit.
			if least := int64(math.Ceil(float64(limit) / allowed.ratio)); request < least && b.lowered(name) {
				limit = int64(float64(request) * allowed.ratio)
			} else if request < least {
				request = min(limit, (least+grain(name)-1)/grain(name)*grain(name))
			}
			if request != wasRequest {
				settings = append(settings, setting{c.Name, false, name, quantity(name, request)})
			}
			if limit != wasLimit {
				settings = append(settings, setting{c.Name, true, name, quantity(name, limit)})
			}
		}
	}
	return b.settings(mild, "limits", settings, "bring %s within the LimitRange, if the app can run so", b.Workload)
}

// stateResources gives every container the requests and limits that a quota makes compulsory.
func (b *block) stateResources(quota string) moves {
	guesses := map[corev1.ResourceName][2]string{corev1.ResourceCPU: {"100m", "500m"}, corev1.ResourceMemory: {"128Mi", "512Mi"}}
	var settings []setting
	for _, c := range containers(&b.Pod.Spec) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			counts := func(prefixes ...string) bool {
				return slices.ContainsFunc(kube.ResourceNames(b.quota(quota).Spec.Hard), func(limited corev1.ResourceName) bool {
					prefix, found := strings.CutSuffix(string(limited), string(name))
					return found && slices.Contains(prefixes, prefix)
				})
			}
			request, requested := c.Resources.Requests[name]
			_, limited := c.Resources.Limits[name]
			// A limit alone would become the request too.
			if !requested && (counts("", "requests.") || (!limited && counts("limits."))) {
				settings = append(settings, setting{c.Name, false, name, resource.MustParse(guesses[name][0])})
			}
			if !limited && counts("limits.") {
				if !requested {
					request = resource.MustParse(guesses[name][1])
				}
				settings = append(settings, setting{c.Name, true, name, request})
			}
		}
	}
	return b.settings(mild, "stated "+quota, settings, "state in %s what the quota demands, with figures to adjust to the program", b.Workload)
}
