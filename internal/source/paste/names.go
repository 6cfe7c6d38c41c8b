package paste

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// nameFromMessages gives events, and descriptions whose head was cut, the names that their messages have.
func (j *joiner) nameFromMessages() {
	for _, p := range j.objects {
		if p.object.GetName() == "" {
			p.object.SetName(nameFromRejection(p.object))
		}
		if pod, isPod := p.object.(*corev1.Pod); isPod {
			namePodFromEvents(pod, p.events)
		}
	}
	for _, block := range j.eventBlocks {
		for _, e := range block {
			if e.dumped == nil {
				e.nameSubject()
			}
		}
		shareSubject(block)
	}
}

// nameFromRejection returns the name that a ReplicaSet or a Deployment must have, given that of the rejected pod in its conditions.
func nameFromRejection(object kube.Object) string {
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
	rejected := message.Subject(message.Rejected, strings.Join(texts, " "))
	name, _ := kube.SplitSuffix(rejected.Name)
	if kindCalled(rejected.Kind) != "Pod" || kube.TemplateHash(name) == "" {
		return ""
	}
	if _, isDeployment := object.(*appsv1.Deployment); isDeployment {
		name, _ = kube.SplitSuffix(name)
	}
	return name
}

func namePodFromEvents(pod *corev1.Pod, events []*event) {
	for _, e := range events {
		subject := message.Subject(e.Reason, e.Message)
		if subject.Kind == "Pod" && (pod.Name == "" || pod.Name == subject.Name) {
			pod.Name = subject.Name
			pod.Namespace = cmp.Or(pod.Namespace, subject.Namespace)
		}
	}
}

// nameSubject completes the object that an event is about from its message.
func (e *event) nameSubject() {
	subject := message.Subject(e.Reason, e.Message)
	// Only a StatefulSet names itself in a rejection. Other controllers name the pod that they could not create.
	if e.Reason == "FailedCreate" && subject.Kind != "StatefulSet" {
		subject.Kind, subject.Name = "", ""
		e.Namespace = cmp.Or(e.Namespace, subject.Namespace)
	}
	about := &e.InvolvedObject
	about.Kind = cmp.Or(about.Kind, subject.Kind)
	if about.Name == "" || about.Name == subject.Name {
		about.Name = subject.Name
		e.Namespace = cmp.Or(subject.Namespace, e.Namespace)
	}
}

// shareSubject: rows with no column for their object are from one description, so a name in one of them is that of all.
func shareSubject(block []*event) {
	i := slices.IndexFunc(block, func(e *event) bool { return !e.namesObject && e.InvolvedObject.Name != "" })
	if i < 0 {
		return
	}
	named := block[i]
	for _, e := range block {
		about := &e.InvolvedObject
		if !e.namesObject && about.Name == "" && canBeAbout(named.InvolvedObject.Kind, e.Reason) {
			about.Kind, about.Name = named.InvolvedObject.Kind, named.InvolvedObject.Name
			e.Namespace = cmp.Or(named.Namespace, e.Namespace)
		}
	}
}
