// Package config explains a ConfigMap, a Secret or a key that a pod needs and
// lacks. A volume meets that at startup, an environment variable at its container.
package config

import (
	"fmt"
	"slices"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Presence asks for the object, and says whether it, and the key if there is one, exists.
func Presence(p *rule.Pass, r kube.ConfigReference) snapshot.Presence {
	if r.Name != "" {
		p.Want(snapshot.NeedConfig(r))
	}
	return p.ConfigPresence(r)
}

// Satisfied is true if what is asked for is known to exist.
func Satisfied(p *rule.Pass, r kube.ConfigReference) bool { return Presence(p, r) == snapshot.Present }

// Explain words a verdict about a reference that is not satisfied.
func Explain(p *rule.Pass, v *rule.Verdict, r kube.ConfigReference, author finding.Ref) {
	v.Cause = cause.ConfigMissing
	v.SetSharedCulprit(r.Ref())
	object := fmt.Sprintf("%s %q", r.Kind, r.Name)
	if r.Name == "" {
		object = fmt.Sprintf("the %s behind volume %q", r.Kind, r.Volume)
	}
	if Presence(p, r); r.Key == "" || (r.Name != "" && p.Presence(snapshot.NeedConfig(r).Kind, r.Namespace, r.Name) == snapshot.Missing) {
		missingObject(p, v, r, object, author)
	} else {
		missingKey(p, v, r, object, author)
	}
	switch {
	case r.Volume != "":
		v.AddDetail("%s mounts it as volume %q", author, r.Volume)
	case r.Container != "":
		v.AddDetail("%s needs it for the environment of container %q", author, r.Container)
	}
	v.AddDetail("the kubelet keeps trying, so there is no need to restart the pod")
}

// MentionOthers names those of the references that are missing too, since the kubelet stops at the first.
func MentionOthers(p *rule.Pass, v *rule.Verdict, r kube.ConfigReference, refs []kube.ConfigReference) {
	var others []string
	for _, other := range refs {
		name := fmt.Sprintf("%s %q", other.Kind, other.Name)
		if other.Ref() != r.Ref() && !slices.Contains(others, name) && Presence(p, other) == snapshot.Missing {
			others = append(others, name)
		}
	}
	if len(others) > 0 {
		v.AddDetail("it also lacks %s, or a key there", phrase.List(others, 4))
	}
}

func missingObject(p *rule.Pass, v *rule.Verdict, r kube.ConfigReference, object string, author finding.Ref) {
	v.SetSummary("%s does not exist in namespace %s", object, r.Namespace)
	if r.Published() != nil {
		unpublished(p, v, r)
		return
	}
	p.Want(snapshot.List(snapshot.NeedConfig(r).Kind, r.Namespace).IfAvailable())
	names, elsewhere := p.ConfigMaps.Names(r.Namespace), NamespaceWith(p.ConfigMaps.All(), r.Name)
	if r.Kind == kube.SecretKind {
		names, elsewhere = p.Secrets.Names(r.Namespace), NamespaceWith(p.Secrets.All(), r.Name)
	}
	if meant, slip := nearmiss.Find(r.Name, names); slip {
		v.AddDetail("there is one called %q", meant)
		v.AddFix(finding.Restarts, "refer to %q in %s", meant, author).WithAction(finding.CorrectName)
	}
	if elsewhere != "" {
		v.AddDetail("namespace %s has one of that name, but a pod can use only those of its own", elsewhere)
	}
	v.AddFix(finding.Safe, "create %s in namespace %s, or find why whatever should make it has not", object, r.Namespace)
}

// NamespaceWith returns a namespace that has an object of that name, or nothing.
func NamespaceWith[T kube.Object](objects []T, name string) string {
	if i := slices.IndexFunc(objects, func(o T) bool { return o.GetName() == name }); i >= 0 {
		return objects[i].GetNamespace()
	}
	return ""
}

func missingKey(p *rule.Pass, v *rule.Verdict, r kube.ConfigReference, object string, author finding.Ref) {
	v.Variant = r.Key
	v.SetSummary("%s has no key %q", object, r.Key)
	switch keys, known := p.ConfigKeys(r); {
	case !known:
		v.ToConfirm(p.Kubectl.On("describe", r.Ref()))
	case len(keys) == 0:
		v.AddDetail("it has no keys at all")
	default:
		v.AddDetail("it has %s", phrase.List(keys, 10))
		if meant, slip := nearmiss.Find(r.Key, keys); slip {
			v.AddFix(finding.Restarts, "refer to key %q in %s", meant, author).WithAction(finding.CorrectName)
		}
	}
	v.AddFix(finding.Safe, "add key %q to %s, or correct the reference in %s", r.Key, object, author)
}
