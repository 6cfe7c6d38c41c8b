package live

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/whystuck/whystuck/internal/api/finding"
)

// secretProducers are the custom resources from which the common operators make Secrets.
var secretProducers = []struct {
	group, plural, kind string
	versions            []string
}{
	{"cert-manager.io", "certificates", "Certificate", []string{"v1"}},
	{"external-secrets.io", "externalsecrets", "ExternalSecret", []string{"v1", "v1beta1"}},
	{"bitnami.com", "sealedsecrets", "SealedSecret", []string{"v1alpha1"}},
	{"secrets.hashicorp.com", "vaultstaticsecrets", "VaultStaticSecret", []string{"v1beta1"}},
	{"secrets.hashicorp.com", "vaultdynamicsecrets", "VaultDynamicSecret", []string{"v1beta1"}},
}

// producer has the fields in which those resources name their Secret, and their conditions.
type producer struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		SecretName  string `json:"secretName"`
		Target      named  `json:"target"`
		Destination named  `json:"destination"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

type named struct {
	Name string `json:"name"`
}

func (p producer) secretName() string {
	return cmp.Or(p.Spec.SecretName, p.Spec.Target.Name, p.Spec.Destination.Name, p.Metadata.Name)
}

// hasFailed is false of a resource that is merely not ready, as a Certificate is while it is being issued.
func (p producer) hasFailed() bool {
	return slices.ContainsFunc(p.Status.Conditions, func(c metav1.Condition) bool {
		isError := strings.Contains(c.Reason, "Error") || strings.Contains(c.Reason, "Failed")
		return c.Status == metav1.ConditionFalse && (isError || c.Type == "Synced")
	})
}

// ProducerOf returns the custom resource that is to make the Secret, unless that has failed. Kinds that cannot be listed are passed over.
func (c *Cluster) ProducerOf(ctx context.Context, namespace, secret string) (finding.Ref, bool) {
	for _, resource := range secretProducers {
		for _, version := range resource.versions {
			var list struct {
				Items []producer `json:"items"`
			}
			body, err := do(ctx, c.get(resource.group, version, namespace, resource.plural, runtime.ContentTypeJSON)).Raw()
			if err != nil || json.Unmarshal(body, &list) != nil {
				continue
			}
			for _, p := range list.Items {
				if p.secretName() == secret && !p.hasFailed() {
					return finding.Ref{Kind: resource.kind, Namespace: namespace, Name: p.Metadata.Name}, true
				}
			}
			break
		}
	}
	return finding.Ref{}, false
}
