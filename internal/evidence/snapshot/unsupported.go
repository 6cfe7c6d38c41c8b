package snapshot

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
)

// Unsupported is an object in the evidence that could be stuck, and whose kind no rule diagnoses.
type Unsupported struct {
	// Ref has no kind if the text did not show one.
	Ref finding.Ref
	// SingledOut is true if it was described or printed by itself, and so may be what the user is asking about.
	SingledOut bool
	Health     Health
}

// Health is what an object's own status says of it. That is no diagnosis: it only decides whether the rest can be called clear.
type Health struct {
	State HealthState
	// Sign says what looks wrong: "its condition Ready is False".
	Sign string
}

// HealthState is how an object is doing.
type HealthState int

// The states, from the least worrying.
const (
	Unreported HealthState = iota
	Fine
	// Doubtful is a state that healthy clusters have too, such as an unused Service without endpoints.
	Doubtful
	Failing
)

// NoAddress is the sign of an Ingress or a LoadBalancer that nothing has given one.
const NoAddress = "it has no address"

// Condition is the part of a condition that all kinds share.
type Condition struct {
	Type   string `json:"type"`
	Status string `json:"status"`
	Reason string `json:"reason"`
}

var (
	// The conditions that should be true, and those that should be false, in lower case. Others have no known polarity.
	goodConditions = []string{"ready", "available", "healthy", "synced", "accepted", "programmed", "resolvedrefs", "established", "reconciled", "succeeded", "released", "abletoscale", "scalingactive"}
	badConditions  = []string{"notready", "degraded", "failed", "failure", "error", "stalled"}

	goodPhase = regexp.MustCompile(`(?i)^(?:ready|running|healthy|active|available|bound|succeeded|completed?|deployed|superseded|valid|synced|secretsynced)$`)
	badPhase  = regexp.MustCompile(`(?i)fail|error|degraded|invalid|missing|pending|not ?ready|unhealthy|unavailable|unknown|stalled|blocked|progressing|terminating`)
)

// HealthOf reads an object's conditions, and the words that it gives as its phase or state.
func HealthOf(conditions []Condition, phases ...string) Health {
	var health Health
	for _, c := range conditions {
		good := slices.Contains(goodConditions, strings.ToLower(c.Type))
		bad := slices.Contains(badConditions, strings.ToLower(c.Type))
		switch {
		// An autoscaler says this of a workload that is scaled to zero.
		case c.Reason == "ScalingDisabled":
		case good && (c.Status == "False" || c.Status == "Unknown"), bad && c.Status == "True":
			return Health{Failing, fmt.Sprintf("its condition %s is %s", c.Type, c.Status)}
		case good && c.Status == "True":
			health.State = Fine
		}
	}
	for _, phase := range phases {
		if word := badPhase.FindString(phase); word != "" {
			return Health{Failing, fmt.Sprintf("its status says %q", word)}
		}
		if goodPhase.MatchString(phase) {
			health.State = Fine
		}
	}
	return health
}

// passiveKinds are kinds that no rule reads, and that have no state to be stuck in.
var passiveKinds = []string{
	"role", "rolebinding", "clusterrole", "clusterrolebinding", "controllerrevision", "ingressclass", "podtemplate", "podmetrics", "nodemetrics",
	"kustomizeconfig", "supportbundle", "preflight", "selfsubjectrulesreview",
}

// IsUnsupportedKind is true of a kind, as the API or kubectl names it, that could be stuck and that no rule diagnoses.
func IsUnsupportedKind(kind string) bool {
	if r := ResourceCalled(kind); r != nil {
		return r.Kind == Services || r.Kind == HPAs
	}
	name, _, _ := strings.Cut(strings.ToLower(kind), ".")
	passive := slices.Contains(passiveKinds, name) || slices.Contains(passiveKinds, strings.TrimSuffix(name, "s"))
	return !passive && name != "endpoints" && AddOnCalled(kind) == nil
}

// IsUnsupported is IsUnsupportedKind for an object.
func IsUnsupported(object kube.Object) bool {
	switch o := object.(type) {
	case *corev1.Service, *autoscalingv2.HorizontalPodAutoscaler:
		return true
	case *metav1.PartialObjectMetadata:
		return IsUnsupportedKind(o.Kind)
	}
	return false
}

// Unsupported records an object whose kind no rule diagnoses.
func (b *Builder) Unsupported(u Unsupported) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.unsupported = append(b.unsupported, u)
}
