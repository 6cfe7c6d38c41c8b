package paste

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// identify gives events, and a description whose head was cut, the names that their messages mention.
func (j *joining) identify() {
	for _, s := range j.objects {
		if s.object.GetName() == "" {
			s.object.SetName(nameFromRefusal(s.object))
		}
		for _, e := range s.events {
			subject := message.Subject(e.Reason, e.Message)
			if pod, ok := s.object.(*corev1.Pod); ok && subject.Kind == "Pod" && (pod.Name == "" || pod.Name == subject.Name) {
				pod.Name, pod.Namespace = subject.Name, cmp.Or(pod.Namespace, subject.Namespace)
			}
		}
	}
	for _, block := range j.eventBlocks {
		var named corev1.ObjectReference
		for _, e := range block {
			about := &e.InvolvedObject
			subject := message.Subject(e.Reason, e.Message)
			if e.Reason == "FailedCreate" && subject.Kind != "StatefulSet" {
				subject.Kind, subject.Name, e.Namespace = "", "", cmp.Or(e.Namespace, subject.Namespace)
			}
			if about.Kind = cmp.Or(about.Kind, subject.Kind); about.Name == "" || about.Name == subject.Name {
				about.Name, e.Namespace = subject.Name, cmp.Or(subject.Namespace, e.Namespace)
			}
			if !e.namesObject && about.Name != "" && named.Name == "" {
				named = corev1.ObjectReference{Kind: about.Kind, Namespace: e.Namespace, Name: about.Name}
			}
		}
		// Rows with no object are from one description, so a name in one of them is that of all.
		for _, e := range block {
			if about := &e.InvolvedObject; !e.namesObject && about.Name == "" && named.Name != "" && bears(named.Kind, e.Reason) {
				about.Kind, about.Name, e.Namespace = named.Kind, named.Name, cmp.Or(named.Namespace, e.Namespace)
			}
		}
	}
}

// nameFromRefusal returns the name that a ReplicaSet or a Deployment must have, given that of the pod which its conditions say was refused.
func nameFromRefusal(object kube.Object) string {
	var texts []string
	switch o := object.(type) {
	case *appsv1.ReplicaSet:
		for _, c := range o.Status.Conditions {
			texts = append(texts, c.Message)
		}
	case *appsv1.Deployment:
		for _, c := range o.Status.Conditions {
			texts = append(texts, c.Message)
		}
	}
	said := message.Subject(message.Rejected, strings.Join(texts, " "))
	set, _ := parent(said.Name)
	if kindCalled(said.Kind) != "Pod" || kube.TemplateHash(set) == "" {
		return ""
	}
	if _, isDeployment := object.(*appsv1.Deployment); isDeployment {
		set, _ = parent(set)
	}
	return set
}

// placed is something that has, or needs, a namespace.
type placed struct {
	kind, name string
	inContext  bool
	get        func() string
	set        func(string)
}

func (j *joining) placeable() (all []placed) {
	for _, s := range j.objects {
		if r := typeOf(s.object); (r != nil && r.Namespaced) || s.object.GetNamespace() != "" {
			all = append(all, placed{kindOf(s.object), s.object.GetName(), s.inCurrentNamespace, s.object.GetNamespace, s.object.SetNamespace})
		}
	}
	for _, e := range append(slices.Concat(j.eventBlocks...), j.rejections...) {
		if about := e.InvolvedObject; about.Name != "" && about.Kind != "Node" {
			all = append(all, placed{about.Kind, about.Name, e.inCurrentNamespace, e.GetNamespace, e.SetNamespace})
		}
	}
	return all
}

// settleNamespaces finds the namespace of what does not give one: from another
// piece with the same name, else from what the rest of the text is about.
func (j *joining) settleNamespaces() {
	j.identify()
	all := j.placeable()
	known, used, context := map[[2]string]string{}, map[string]int{}, map[string]int{}
	for _, p := range all {
		if namespace := p.get(); namespace != "" {
			known[[2]string{p.kind, p.name}] = namespace
			if used[namespace]++; p.inContext {
				context[namespace]++
			}
		}
	}
	j.noteReferences(known)
	for _, p := range all {
		if namespace := known[[2]string{p.kind, p.name}]; p.get() == "" && p.name != "" && namespace != "" {
			if p.set(namespace); p.inContext {
				context[namespace]++
			}
		}
	}
	delete(used, metav1.NamespaceSystem)
	own := commonest(context)
	flagged := slices.ContainsFunc(j.listings, func(l listing) bool { return used[l.namespace] > 0 })
	if own == "" && len(used) == 1 && !flagged {
		own = commonest(used)
	}
	j.fallback = cmp.Or(j.Namespace, own, commonest(used), snapshot.UnknownNamespace)
	own = cmp.Or(own, j.Namespace, snapshot.UnknownNamespace)
	if len(used) > 0 && slices.ContainsFunc(all, func(p placed) bool { return p.inContext && p.get() == "" && p.kind == "Pod" }) {
		j.fallback = own
	}
	for _, p := range all {
		switch {
		case p.get() != "" || p.name == "":
		case p.inContext:
			p.set(own)
		default:
			p.set(j.fallback)
		}
	}
	for i := range j.listings {
		if l := &j.listings[i]; l.inCurrentNamespace {
			l.namespace = own
		}
	}
}

// noteReferences adds the names that pods refer to, which are in the pod's namespace.
func (j *joining) noteReferences(known map[[2]string]string) {
	note := func(kind, name, namespace string) {
		if key := [2]string{kind, name}; known[key] == "" {
			known[key] = namespace
		}
	}
	for _, s := range j.objects {
		pod, ok := s.object.(*corev1.Pod)
		if !ok || pod.Namespace == "" {
			continue
		}
		for _, use := range kube.PVCsOf(pod) {
			note("PersistentVolumeClaim", use.PVC, pod.Namespace)
		}
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
			note(owner.Kind, owner.Name, pod.Namespace)
		}
		if m := generated().FindStringSubmatch(pod.Name); m != nil {
			note("Deployment", m[1], pod.Namespace)
		}
	}
}

func commonest(counts map[string]int) (best string) {
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if counts[name] > counts[best] {
			best = name
		}
	}
	return best
}
