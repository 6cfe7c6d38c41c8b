package dump

import (
	"cmp"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// commonStatus has the fields in which most controllers say how an object is doing.
type commonStatus struct {
	Conditions []snapshot.Condition `json:"conditions"`
	// Parents are the Gateways of a route.
	Parents []struct {
		Conditions []snapshot.Condition `json:"conditions"`
	} `json:"parents"`
	Phase  string `json:"phase"`
	State  string `json:"state"`
	Health struct {
		Status string `json:"status"`
	} `json:"health"`
	LoadBalancer *corev1.LoadBalancerStatus `json:"loadBalancer"`
}

// HealthIn reads the status in the JSON of an object of any kind.
func HealthIn(text []byte, kind string) snapshot.Health {
	var object struct {
		Status commonStatus `json:"status"`
	}
	// A field of another form is one that this kind uses for something else. The decoder skips it and fills the rest.
	_ = json.Unmarshal(text, &object)
	status := object.Status
	if kind == "Ingress" && status.LoadBalancer != nil && len(status.LoadBalancer.Ingress) == 0 {
		return snapshot.Health{State: snapshot.Doubtful, Sign: snapshot.NoAddress}
	}
	for _, parent := range status.Parents {
		status.Conditions = append(status.Conditions, parent.Conditions...)
	}
	return snapshot.HealthOf(status.Conditions, cmp.Or(status.Health.Status, status.Phase, status.State))
}
