package check

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/source/manifest"
)

// placeholders gives the empty ConfigMaps and Secrets of the input the keys that something else puts in them.
func (a *applied) placeholders() (objects []kube.Object) {
	copies := map[finding.Ref]kube.Object{}
	for _, workload := range a.workloads {
		for _, use := range kube.ConfigReferences(a.pod(workload)) {
			ref := finding.Ref{Kind: use.Kind, Namespace: use.Namespace, Name: use.Name}
			if !a.unapplied[ref] || !a.after.ConfigPresence(use).Absent() {
				continue
			}
			a.filled = append(a.filled, snapshot.NeedConfig(use))
			failure, _ := a.before.Attempt(snapshot.NeedConfig(use))
			keys, _ := a.after.ConfigKeys(use)
			if len(keys) > 0 || (a.before.ConfigPresence(use) != snapshot.Present && (failure == "" || a.before.ConfigPresence(use).Absent()) && !asksToBeFilled(a.documents[ref])) {
				continue
			}
			if copies[ref] == nil {
				copies[ref] = snapshot.Copy(a.after.Find(ref))
				objects = append(objects, copies[ref])
			}
			switch o := copies[ref].(type) {
			case *corev1.Secret:
				o.Data[use.Key] = nil
			case *corev1.ConfigMap:
				o.Data[use.Key] = ""
			}
		}
	}
	return objects
}

// asksToBeFilled is true of an object with an annotation for some controller, as a token's Secret has, or one that is to get a CA bundle.
func asksToBeFilled(d *manifest.Document) bool {
	object, ok := d.Object.(metav1.Object)
	return ok && (d.Text("metadata", "labels", "config.openshift.io/inject-trusted-cabundle") != "" ||
		slices.ContainsFunc(slices.Collect(maps.Keys(object.GetAnnotations())), func(key string) bool {
			return strings.Contains(key, "/") && !strings.Contains(key, "helm.sh/") && !strings.Contains(key, "argoproj.io/")
		}))
}

// implied returns what others will create: a namespace's default account and CA, and the Secrets that custom resources stand for.
func (a *applied) implied(documents []*manifest.Document) (objects []kube.Object) {
	secrets := map[finding.Ref]*corev1.Secret{}
	for _, d := range documents {
		name := cmp.Or(d.Text("spec", "secretName"), d.Text("spec", "target", "name"), d.Text("spec", "destination", "name"))
		if name == "" && strings.Contains(d.Kind, "Secret") {
			name = d.Ref.Name
		}
		if ref := (finding.Ref{Kind: "Secret", Namespace: d.Ref.Namespace, Name: name}); d.Object == nil && name != "" {
			secrets[ref] = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: name}, Data: map[string][]byte{}}
		}
	}
	for _, ref := range a.workloads {
		if a.before.ServiceAccounts.Get(ref.Namespace, "default") == nil {
			objects = append(objects, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: "default"}})
		}
		for _, use := range kube.ConfigReferences(a.pod(ref)) {
			if secret := secrets[finding.Ref{Kind: use.Kind, Namespace: ref.Namespace, Name: use.Name}]; secret != nil {
				secret.Data[use.Key], objects = nil, append(objects, secret)
			}
			if published := use.Published(); published != nil && a.before.Namespaces.Get("", ref.Namespace) == nil && a.before.ConfigPresence(use).Absent() {
				objects = append(objects, published)
			}
		}
	}
	return objects
}
