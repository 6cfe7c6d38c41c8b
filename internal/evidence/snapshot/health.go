package snapshot

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
)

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
	goodConditions = []string{
		"ready", "available", "healthy", "synced", "accepted", "programmed", "resolvedrefs", "established", "reconciled",
		"succeeded", "released", "abletoscale", "scalingactive",
	}
	badConditions = []string{"notready", "degraded", "failed", "failure", "error", "stalled"}

	// goodSuffix matches a condition about a part, such as AllReplicasReady. notGood has its exceptions, such as UpgradeAvailable.
	goodSuffix = regexp.MustCompile(`(?:Ready|Available|Healthy|Success|Succeeded|Synced)$`)
	notGood    = regexp.MustCompile(`No[A-Zt]|Up(?:date|grade)|New|Version|Evacuat|Resiz|Migrat`)

	goodPhase = regexp.MustCompile(`(?i)^(?:ready|running|healthy|active|available|bound|succeeded|` +
		`completed?|deployed|superseded|valid|synced|secretsynced)$`)
	badPhase = regexp.MustCompile(`(?i)fail(?:ed|ing|ure)?|error|degraded|invalid|missing|pending|not ?ready|` +
		`unhealthy|unavailable|unknown|stalled|blocked|progressing|terminating|faulted|health_err`)
)

// HealthOf reads an object's conditions, and the words that it gives as its phase or state.
func HealthOf(conditions []Condition, phases ...string) Health {
	if i := slices.IndexFunc(conditions, Condition.isFailing); i >= 0 {
		return conditions[i].failure()
	}
	for _, phase := range phases {
		if word := badPhase.FindString(phase); word != "" {
			return Health{Failing, fmt.Sprintf("its status says %q", word)}
		}
	}
	if slices.ContainsFunc(conditions, Condition.isFine) || slices.ContainsFunc(phases, goodPhase.MatchString) {
		return Health{State: Fine}
	}
	// The parts count only where nothing sums them up, since a healthy object may have a part that it does not use.
	if i := slices.IndexFunc(conditions, Condition.isFailingPart); i >= 0 {
		return conditions[i].failure()
	}
	return Health{}
}

func (c Condition) isOneOf(types []string) bool {
	return slices.Contains(types, strings.ToLower(c.Type))
}

func (c Condition) isFine() bool { return c.isOneOf(goodConditions) && c.Status == "True" }

func (c Condition) isFailing() bool {
	switch {
	// An autoscaler says this of a workload that is scaled to zero.
	case c.Reason == "ScalingDisabled":
		return false
	case c.isOneOf(goodConditions):
		return c.Status == "False" || c.Status == "Unknown"
	}
	return c.isOneOf(badConditions) && c.Status == "True"
}

func (c Condition) isFailingPart() bool {
	return c.Status == "False" && goodSuffix.MatchString(c.Type) && !notGood.MatchString(c.Type)
}

func (c Condition) failure() Health {
	return Health{Failing, fmt.Sprintf("its condition %s is %s", c.Type, c.Status)}
}

// HealthOfObject reads the status of an object other than a pod, a workload, a node or a PVC.
func HealthOfObject(object kube.Object) Health {
	switch o := object.(type) {
	case *kube.Custom:
		return healthOfCustom(o)
	case *corev1.Service:
		return HealthOf(plain(o.Status.Conditions))
	case *networkingv1.Ingress:
		if len(o.Status.LoadBalancer.Ingress) == 0 {
			return Health{Doubtful, NoAddress}
		}
	case *autoscalingv2.HorizontalPodAutoscaler:
		var conditions []Condition
		for _, c := range o.Status.Conditions {
			conditions = append(conditions, Condition{string(c.Type), string(c.Status), c.Reason})
		}
		return HealthOf(conditions)
	case *corev1.PersistentVolume:
		if o.Status.Phase == corev1.VolumeFailed {
			return HealthOf(nil, string(o.Status.Phase))
		}
	case *storagev1.VolumeAttachment:
		if o.Status.AttachError != nil || o.Status.DetachError != nil {
			return Health{Failing, "its status reports an error"}
		}
		if !o.Status.Attached {
			return Health{Doubtful, "it is not attached"}
		}
	case *policyv1.PodDisruptionBudget:
		if kube.Conditions(o.Status.Conditions).Get(policyv1.DisruptionAllowedCondition).Reason == policyv1.SyncFailedReason {
			return Health{Failing, "its controller reports " + policyv1.SyncFailedReason}
		}
	case *addon.NodePool:
		return HealthOf(plain(o.Status.Conditions))
	case *addon.NodeClaim:
		return HealthOf(plain(o.Status.Conditions))
	case *addon.Machine:
		return HealthOf(plain(o.Status.Conditions), o.Status.Phase)
	}
	return Health{}
}

func healthOfCustom(object *kube.Custom) Health {
	var status struct {
		// Parents are the Gateways of a route.
		Parents []struct {
			Conditions []Condition `json:"conditions"`
		} `json:"parents"`
		State  string `json:"state"`
		Health struct {
			Status string `json:"status"`
		} `json:"health"`
		LoadBalancer *corev1.LoadBalancerStatus `json:"loadBalancer"`
	}
	// A field of another form is one that this kind uses for something else. The decoder skips it and fills the rest.
	_ = object.Status.Decode(&status)
	// An Ingress of the old extensions API is kept as a custom object.
	if object.Kind == "Ingress" && status.LoadBalancer != nil && len(status.LoadBalancer.Ingress) == 0 {
		return Health{Doubtful, NoAddress}
	}
	conditions := plain(object.Status.Conditions)
	for _, parent := range status.Parents {
		conditions = append(conditions, parent.Conditions...)
	}
	return HealthOf(conditions, cmp.Or(status.Health.Status, object.Status.Phase, status.State))
}

func plain(conditions []metav1.Condition) (all []Condition) {
	for _, c := range conditions {
		all = append(all, Condition{c.Type, string(c.Status), c.Reason})
	}
	return all
}
