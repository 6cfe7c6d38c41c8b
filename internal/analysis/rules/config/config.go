// Package config explains a ConfigMap, a Secret or a key that a pod needs and
// lacks. A volume meets that at startup, an environment variable at its container.
package config

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

const (
	secret    = "Secret"
	configMap = "ConfigMap"
)

// Reference is a pod's demand for a ConfigMap or a Secret, and for a key of it if Key is set.
type Reference struct {
	Kind, Namespace, Name, Key string
	// Volume or Container is where the pod makes it.
	Volume, Container string
}

func (r Reference) kind() snapshot.Kind {
	if r.Kind == secret {
		return snapshot.Secrets
	}
	return snapshot.ConfigMaps
}

func (r Reference) ref() finding.Ref {
	return finding.Ref{Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
}

// Keys returns the object's key names, if they are known.
func (r Reference) Keys(s *snapshot.Snapshot) ([]string, bool) {
	switch object := s.Find(r.ref()).(type) {
	case *corev1.Secret:
		return slices.Sorted(maps.Keys(object.Data)), s.Shows(object, snapshot.Keys)
	case *corev1.ConfigMap:
		return slices.Sorted(maps.Keys(object.Data)), s.Shows(object, snapshot.Keys)
	}
	return nil, false
}

// Need asks for the object, and for its keys if one of them is meant.
func (r Reference) Need() snapshot.Need {
	return snapshot.Need{Kind: r.kind(), Namespace: r.Namespace, Name: r.Name, Keys: r.Key != "", Optional: true}
}

// Presence asks for the object, and says whether it, and the key if there is one, exists.
func (r Reference) Presence(p *rule.Pass) snapshot.Presence {
	if r.Name != "" {
		p.Want(r.Need())
	}
	return r.In(p.Snapshot)
}

// In is Presence for evidence that has been gathered.
func (r Reference) In(s *snapshot.Snapshot) snapshot.Presence {
	if r.Name == "" {
		return snapshot.Unknown
	}
	presence := s.Presence(r.kind(), r.Namespace, r.Name)
	if presence != snapshot.Present || r.Key == "" {
		return presence
	}
	switch keys, known := r.Keys(s); {
	case !known:
		return snapshot.Unknown
	case !slices.Contains(keys, r.Key):
		return snapshot.Missing
	}
	return snapshot.Present
}

// Satisfied is true if what is asked for is known to exist.
func (r Reference) Satisfied(p *rule.Pass) bool { return r.Presence(p) == snapshot.Present }

// Explain words a verdict about a reference that is not satisfied.
func (r Reference) Explain(p *rule.Pass, v *rule.Verdict, author finding.Ref) {
	v.Cause = cause.ConfigMissing
	v.Share(r.ref())
	object := fmt.Sprintf("%s %q", r.Kind, r.Name)
	if r.Name == "" {
		object = fmt.Sprintf("the %s behind volume %q", r.Kind, r.Volume)
	}
	if r.Presence(p); r.Key == "" || (r.Name != "" && p.Presence(r.kind(), r.Namespace, r.Name) == snapshot.Missing) {
		r.missingObject(p, v, object, author)
	} else {
		r.missingKey(p, v, object, author)
	}
	switch {
	case r.Volume != "":
		v.Say("%s mounts it as volume %q", author, r.Volume)
	case r.Container != "":
		v.Say("%s needs it for the environment of container %q", author, r.Container)
	}
	v.Say("the kubelet keeps trying, so there is no need to restart the pod")
}

// MentionOthers names those of the references that are missing too, since the kubelet stops at the first.
func (r Reference) MentionOthers(p *rule.Pass, v *rule.Verdict, refs []Reference) {
	var others []string
	for _, other := range refs {
		name := fmt.Sprintf("%s %q", other.Kind, other.Name)
		if other.ref() != r.ref() && !slices.Contains(others, name) && other.Presence(p) == snapshot.Missing {
			others = append(others, name)
		}
	}
	if len(others) > 0 {
		v.Say("it also lacks %s, or a key there", phrase.List(others, 4))
	}
}

func (r Reference) missingObject(p *rule.Pass, v *rule.Verdict, object string, author finding.Ref) {
	v.Sum("%s does not exist in namespace %s", object, r.Namespace)
	if r.Published() != nil {
		r.unpublished(p, v)
		return
	}
	p.Want(snapshot.List(r.kind(), r.Namespace).IfAvailable())
	names, elsewhere := p.ConfigMaps.Names(r.Namespace), NamespaceWith(p.ConfigMaps.All(), r.Name)
	if r.Kind == secret {
		names, elsewhere = p.Secrets.Names(r.Namespace), NamespaceWith(p.Secrets.All(), r.Name)
	}
	if meant, slip := nearmiss.Find(r.Name, names); slip {
		v.Say("there is one called %q", meant)
		v.Advise(finding.Restarts, "refer to %q in %s", meant, author).Is(finding.CorrectName)
	}
	if elsewhere != "" {
		v.Say("namespace %s has one of that name, but a pod can use only those of its own", elsewhere)
	}
	v.Advise(finding.Safe, "create %s in namespace %s, or find why whatever should make it has not", object, r.Namespace)
}

// NamespaceWith returns a namespace that has an object of that name, or nothing.
func NamespaceWith[T snapshot.Object](objects []T, name string) string {
	if i := slices.IndexFunc(objects, func(o T) bool { return o.GetName() == name }); i >= 0 {
		return objects[i].GetNamespace()
	}
	return ""
}

func (r Reference) missingKey(p *rule.Pass, v *rule.Verdict, object string, author finding.Ref) {
	v.Variant = r.Key
	v.Sum("%s has no key %q", object, r.Key)
	switch keys, known := r.Keys(p.Snapshot); {
	case !known:
		v.Ask(p.Kubectl.On("describe", r.ref()))
	case len(keys) == 0:
		v.Say("it has no keys at all")
	default:
		v.Say("it has %s", phrase.List(keys, 10))
		if meant, slip := nearmiss.Find(r.Key, keys); slip {
			v.Advise(finding.Restarts, "refer to key %q in %s", meant, author).Is(finding.CorrectName)
		}
	}
	v.Advise(finding.Safe, "add key %q to %s, or correct the reference in %s", r.Key, object, author)
}
