// Package config explains a missing ConfigMap, Secret or key. A pod needs them at
// two stages: for its volumes at startup, and for a container's environment later.
package config

import (
	"fmt"
	"slices"
	"time"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Presence asks for the object, and says whether it, and the key if there is one, exists.
func Presence(p *rule.Pass, ref kube.ConfigReference) snapshot.Presence {
	request(p, ref)
	return p.ConfigPresence(ref)
}

func request(p *rule.Pass, ref kube.ConfigReference) {
	if ref.Name != "" {
		p.Want(snapshot.NeedConfig(ref))
	}
}

// Satisfied reports whether what the reference asks for is known to exist.
func Satisfied(p *rule.Pass, ref kube.ConfigReference) bool {
	return Presence(p, ref) == snapshot.Present
}

// Explain fills in the verdict about a pod that waits for a missing ConfigMap, Secret or key.
func Explain(p *rule.Pass, v *rule.Verdict, ref kube.ConfigReference, workload finding.Ref) {
	ExplainPredicted(p, v, ref, workload)
	v.AddDetail("the kubelet keeps trying, so there is no need to restart the pod")
}

// ExplainPredicted is Explain for a pod that does not exist yet.
func ExplainPredicted(p *rule.Pass, v *rule.Verdict, ref kube.ConfigReference, workload finding.Ref) {
	v.Cause = cause.ConfigMissing
	v.SetSharedCulprit(ref.Ref())
	request(p, ref)
	if ref.Key == "" || isObjectMissing(p, ref) {
		explainMissingObject(p, v, ref, workload)
	} else {
		explainMissingKey(p, v, ref, workload)
	}
	switch {
	case ref.Volume != "":
		v.AddDetail("%s mounts it as volume %q", workload, ref.Volume)
	case ref.Container != "":
		v.AddDetail("%s needs it for the environment of container %q", workload, ref.Container)
	}
}

// MentionOthers names the other references that are missing too, because the kubelet reports only the first.
func MentionOthers(p *rule.Pass, v *rule.Verdict, reported kube.ConfigReference, refs []kube.ConfigReference) {
	var others []string
	for _, ref := range refs {
		if ref.Ref() == reported.Ref() || slices.Contains(others, title(ref)) {
			continue
		}
		if Presence(p, ref) == snapshot.Missing {
			others = append(others, title(ref))
		}
	}
	if len(others) > 0 {
		v.AddDetail("it also lacks %s, or a key in %s", phrase.List(others, 4), phrase.Plural(len(others), "it", "them"))
	}
}

// NoteOtherNamespace says so if a missing object exists under the same name in another namespace.
func NoteOtherNamespace[T kube.Object](v *rule.Verdict, objects []T, name string) {
	i := slices.IndexFunc(objects, func(o T) bool { return o.GetName() == name })
	if i >= 0 && objects[i].GetNamespace() != "" {
		v.AddDetail("namespace %s has one with that name, but a pod can only use those in its own namespace", objects[i].GetNamespace())
	}
}

func title(ref kube.ConfigReference) string {
	if ref.Name == "" {
		return fmt.Sprintf("the %s behind volume %q", ref.Kind, ref.Volume)
	}
	return fmt.Sprintf("%s %q", ref.Kind, ref.Name)
}

func isObjectMissing(p *rule.Pass, ref kube.ConfigReference) bool {
	ref.Key = ""
	return p.ConfigPresence(ref) == snapshot.Missing
}

func explainMissingObject(p *rule.Pass, v *rule.Verdict, ref kube.ConfigReference, workload finding.Ref) {
	v.SetSummary("%s does not exist in namespace %s", title(ref), ref.Namespace)
	if ref.Published() != nil {
		explainUnpublished(p, v, ref)
		return
	}
	if ref.Kind == kube.SecretKind {
		suggestExisting(p, v, &p.Secrets, ref, workload)
	} else {
		suggestExisting(p, v, &p.ConfigMaps, ref, workload)
	}
	v.AddFix(finding.Safe, "create %s in namespace %s, or check the tool that should have created it", title(ref), ref.Namespace)
}

// suggestExisting points at the objects that may have been meant.
func suggestExisting[T kube.Object](p *rule.Pass, v *rule.Verdict, table *snapshot.Table[T], ref kube.ConfigReference, workload finding.Ref) {
	existing := kube.Names(rule.ListOptional(p, table, ref.Namespace))
	if similar, found := nearmiss.Find(ref.Name, existing); found {
		v.AddDetail("did you mean %q?", similar)
		v.AddFix(finding.Restarts, "refer to %q in %s", similar, workload).WithAction(finding.CorrectName)
	}
	NoteOtherNamespace(v, table.All(), ref.Name)
}

// explainUnpublished is for a ConfigMap that a controller should put in every namespace.
func explainUnpublished(p *rule.Pass, v *rule.Verdict, ref kube.ConfigReference) {
	publisher := ref.Publisher()
	v.AllowTime(time.Minute, "%s has not created ConfigMap %q in the namespace yet", publisher, ref.Name)
	v.AddDetail("%s should create it within seconds. It may be down, configured to skip this namespace, or refused by admission", publisher)
	v.AddFix(finding.Safe, "read the log of %s, and look for a quota or a webhook that refuses ConfigMaps in namespace %s",
		publisher, ref.Namespace)
	v.ToConfirm(p.Kubectl.Command(ref.Namespace, "get", "resourcequotas"))
}

func explainMissingKey(p *rule.Pass, v *rule.Verdict, ref kube.ConfigReference, workload finding.Ref) {
	v.Variant = ref.Key
	v.SetSummary("%s has no key %q", title(ref), ref.Key)
	keys, known := p.ConfigKeys(ref)
	switch {
	case !known:
		v.ToConfirm(p.Kubectl.On("describe", ref.Ref()))
	case len(keys) == 0:
		v.AddDetail("it has no keys at all")
	default:
		v.AddDetail("it has %s", phrase.List(keys, 10))
		if similar, found := nearmiss.Find(ref.Key, keys); found {
			v.AddFix(finding.Restarts, "refer to key %q in %s", similar, workload).WithAction(finding.CorrectName)
		}
	}
	v.AddFix(finding.Safe, "add key %q to %s, or correct the reference in %s", ref.Key, title(ref), workload)
}
