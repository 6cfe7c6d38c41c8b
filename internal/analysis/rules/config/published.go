package config

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
)

// published are the ConfigMaps that a controller puts in every namespace. A new namespace's first pods may come before them.
var published = map[string]struct{ key, by string }{
	"kube-root-ca.crt":         {"ca.crt", "kube-controller-manager"},
	"openshift-service-ca.crt": {"service-ca.crt", "OpenShift's kube-controller-manager"},
	"istio-ca-root-cert":       {"root-cert.pem", "istiod"},
}

func isPublished(name string) bool { return published[name].by != "" }

// Published returns the ConfigMap that a new namespace gets unasked, or nil if the reference is to no such one.
func (r Reference) Published() *corev1.ConfigMap {
	if r.Kind != configMap || !isPublished(r.Name) {
		return nil
	}
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name}, Data: map[string]string{published[r.Name].key: ""}}
}

func (r Reference) unpublished(p *rule.Pass, v *rule.Verdict) {
	by := published[r.Name].by
	v.Allow(time.Minute, "%s has yet to put ConfigMap %q in the namespace", by, r.Name)
	v.Say("%s should put it there within seconds. It may be down, be set to leave this namespace out, or have been refused", by)
	v.Advise(finding.Safe, "read the log of %s, and look for a quota or a webhook that refuses ConfigMaps in namespace %s", by, r.Namespace)
	v.Ask(p.Kubectl.Command(r.Namespace, "get", "resourcequotas"))
}
