package predict

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// filledPlaceholders gives the empty ConfigMaps and Secrets of the input the keys that something else puts in them.
func (plan *Plan) filledPlaceholders() (objects []kube.Object) {
	filled := map[finding.Ref]kube.Object{}
	for _, workload := range plan.workloads {
		for _, config := range kube.ConfigReferences(plan.PodOf(workload)) {
			ref := config.Ref()
			if !plan.Has(ref) || !plan.after.ConfigPresence(config).Absent() {
				continue
			}
			plan.keyNeeds = append(plan.keyNeeds, snapshot.NeedConfig(config))
			if !plan.isPlaceholder(config) {
				continue
			}
			if filled[ref] == nil {
				filled[ref] = snapshot.Copy(plan.after.Find(ref))
				objects = append(objects, filled[ref])
			}
			switch o := filled[ref].(type) {
			case *corev1.Secret:
				o.Data[config.Key] = nil
			case *corev1.ConfigMap:
				o.Data[config.Key] = ""
			}
		}
	}
	return objects
}

// isPlaceholder reports whether the input's ConfigMap or Secret is empty, and has or will get the key from elsewhere.
func (plan *Plan) isPlaceholder(config kube.ConfigReference) bool {
	if keys, _ := plan.after.ConfigKeys(config); len(keys) > 0 {
		return false
	}
	inCluster := plan.before.ConfigPresence(config)
	failure, _ := plan.before.Attempt(snapshot.NeedConfig(config))
	unreadable := failure != "" && !inCluster.Absent()
	return inCluster == snapshot.Present || unreadable || asksToBeFilled(plan.byRef[config.Ref()])
}

// asksToBeFilled is true for an object that is marked for some controller, such as a token's Secret or a CA bundle's ConfigMap.
func asksToBeFilled(m *Manifest) bool {
	object, ok := m.Typed.(metav1.Object)
	if !ok {
		return false
	}
	for key := range object.GetAnnotations() {
		forDeployTool := strings.Contains(key, "helm.sh/") || strings.Contains(key, "argoproj.io/")
		if strings.Contains(key, "/") && !forDeployTool {
			return true
		}
	}
	return m.Text("metadata", "labels", "config.openshift.io/inject-trusted-cabundle") != ""
}

// impliedObjects returns what controllers will create: a namespace's default ServiceAccount and CA bundle, and the Secrets of custom resources.
func (plan *Plan) impliedObjects() (objects []kube.Object) {
	secrets := plan.secretsOfCustomResources()
	for _, workload := range plan.workloads {
		namespace := workload.Namespace
		if plan.before.ServiceAccounts.Get(namespace, "default") == nil {
			objects = append(objects, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "default"}})
		}
		namespaceSeen := plan.before.Namespaces.Get("", namespace) != nil
		for _, config := range kube.ConfigReferences(plan.PodOf(workload)) {
			if secret := secrets[config.Ref()]; secret != nil {
				secret.Data[config.Key] = nil
				objects = append(objects, secret)
			}
			if published := config.Published(); published != nil && !namespaceSeen && plan.before.ConfigPresence(config).Absent() {
				objects = append(objects, published)
			}
		}
	}
	return objects
}

// secretsOfCustomResources returns an empty Secret for each custom resource that names one, such as a Certificate or an ExternalSecret.
func (plan *Plan) secretsOfCustomResources() map[finding.Ref]*corev1.Secret {
	secrets := map[finding.Ref]*corev1.Secret{}
	for _, m := range plan.manifests {
		if m.Typed != nil {
			continue
		}
		name := cmp.Or(m.Text("spec", "secretName"), m.Text("spec", "target", "name"), m.Text("spec", "destination", "name"))
		if name == "" && strings.Contains(m.Kind, "Secret") {
			name = m.Ref.Name
		}
		if name != "" {
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: m.Ref.Namespace, Name: name}, Data: map[string][]byte{}}
			secrets[snapshot.RefOf(secret)] = secret
		}
	}
	return secrets
}
