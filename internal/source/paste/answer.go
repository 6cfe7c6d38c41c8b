package paste

import (
	"cmp"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/kube/podstate"
)

// dateLayouts are what date prints. Only UTC is trusted, since names of zones are ambiguous.
var dateLayouts = []string{
	"Mon Jan 2 15:04:05 UTC 2006",
	"Mon 2 Jan 2006 15:04:05 UTC",
	"Mon 2 Jan 15:04:05 UTC 2006",
	"Mon 02 Jan 2006 03:04:05 PM UTC",
	time.RFC3339,
	time.RFC1123Z,
}

// readDate reads the output of date, which tells when the text was copied.
func (s *scanner) readDate(l line) string {
	if !s.command.date || s.printed > 0 {
		return ""
	}
	text := strings.Join(strings.Fields(l.Text), " ")
	for _, layout := range dateLayouts {
		if t, err := time.Parse(layout, text); err == nil && !relative(t) {
			s.clock = kube.Newest(s.clock, t)
			return asTime
		}
	}
	return ""
}

// applied is how kubectl apply or Helm reports success. Helm names no object.
var applied = pattern(`^[a-z.]+/([a-z0-9.-]+) (?:created|configured)$|^STATUS: deployed$`)

// readAnswer reads what kubectl says in place of objects.
func (s *scanner) readAnswer(l line) string {
	if m := applied().FindStringSubmatch(l.Text); m != nil {
		s.withdrawRejections(m[1])
		return asCommand
	}
	fact, ok := message.Answer(l.Text)
	if !ok {
		return ""
	}
	c := s.command
	switch fact.Sign {
	case message.NoResources:
		s.addEmptyListings(fact.Namespace)
	case message.RolledOut:
		s.finishRollout()
		s.see(rolledOut(fact.Name, s.place()), c)
	case message.Finished:
		s.finishRollout()
		return asCommand
	case message.RolloutStalled:
		// In a log, it may be long past.
		if s.log != nil || logPrefix().MatchString(l.Text) {
			return ""
		}
		s.see(stalledRollout(fact.Name, s.place()), c)
	case message.NotFound:
		s.notFound = append(s.notFound, missingObject{kindCalled(fact.Kind), c.namespace, fact.Name})
	case message.NotStarted:
		s.see(waitingPod(fact, s.place()), c)
	case message.Forbidden:
		if !s.log.hasLines() {
			s.addFailure(fact)
		}
		return asCommand
	default:
		return asCommand
	}
	return asAnswer
}

func (s *scanner) addEmptyListings(namespace string) {
	c := *s.command
	c.namespace = cmp.Or(namespace, c.namespace)
	for _, kind := range c.kinds {
		if c.listsAll(kind) {
			s.addListing(kind, &c, snapshot.Complete)
		}
	}
}

// rolledOut makes the Deployment that `kubectl rollout status` says is done. One replica stands for however many it has.
func rolledOut(name string, at place) *parsedObject {
	return deploymentWith(name, at, 1, appsv1.DeploymentCondition{Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"})
}

func stalledRollout(name string, at place) *parsedObject {
	return deploymentWith(name, at, 0, appsv1.DeploymentCondition{
		Status: corev1.ConditionFalse, Reason: "ProgressDeadlineExceeded", LastTransitionTime: metav1.NewTime(present),
	})
}

func deploymentWith(name string, at place, ready int32, progressing appsv1.DeploymentCondition) *parsedObject {
	progressing.Type = appsv1.DeploymentProgressing
	deployment := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32(1))},
		Status: appsv1.DeploymentStatus{
			Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: ready, Conditions: []appsv1.DeploymentCondition{progressing},
		},
	}
	return &parsedObject{object: deployment, form: nameOnly, unknown: snapshot.Everything &^ snapshot.Status, place: at}
}

// waitingPod makes the pod whose container `kubectl logs` says is waiting to start.
func waitingPod(fact message.Fact, at place) *parsedObject {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fact.Name}}
	reason := fact.Key
	// The kubelet words a failed pull as a sentence.
	if strings.Contains(reason, " ") {
		reason = kube.ImagePullBackOff
	}
	podstate.SetStatus(pod, reason, corev1.ContainerStatus{Name: fact.Container})
	// This says nothing about the init container that it waits for.
	if reason == kube.PodInitializing {
		pod.Status = corev1.PodStatus{}
	}
	return &parsedObject{object: pod, form: nameOnly, unknown: snapshot.Everything, place: at}
}
