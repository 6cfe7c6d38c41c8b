package paste

import (
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// rollout makes the Deployment that a line of `kubectl rollout status` tells of.
func rollout(fact message.Fact) *parsedObject {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: fact.Name}, Status: appsv1.DeploymentStatus{Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1}}
	d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"}}
	if d.Spec.Replicas = ptr.To[int32](1); fact.Sign == message.RolloutStalled {
		d.Status = appsv1.DeploymentStatus{Replicas: 1, UpdatedReplicas: 1, Conditions: []appsv1.DeploymentCondition{{
			Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse, Reason: "ProgressDeadlineExceeded", LastTransitionTime: metav1.NewTime(present),
		}}}
	}
	return &parsedObject{object: d, form: nameOnly, unknown: snapshot.Everything &^ snapshot.Status}
}

// clockLine reads the output of date, which tells when the text was copied. Only UTC is trusted, since names of zones are ambiguous.
func (s *scanner) clockLine(l line) string {
	for _, layout := range []string{"Mon Jan 2 15:04:05 UTC 2006", "Mon 2 Jan 2006 15:04:05 UTC", "Mon 2 Jan 15:04:05 UTC 2006", "Mon 02 Jan 2006 03:04:05 PM UTC", time.RFC3339, time.RFC1123Z} {
		if !s.command.date || s.printed > 0 {
			break
		}
		if t, err := time.Parse(layout, strings.Join(strings.Fields(l.Text), " ")); err == nil && !relative(t) {
			s.clock = kube.Newest(s.clock, t)
			return "the time"
		}
	}
	return ""
}

var applied = pattern(`^[a-z.]+/([a-z0-9.-]+) (?:created|configured)$|^STATUS: deployed$`)

// answer reads what kubectl says in place of objects.
func (s *scanner) answer(l line) string {
	if m := applied().FindStringSubmatch(l.Text); m != nil {
		// A later try went through.
		for _, e := range s.rejections[max(0, len(s.rejections)-20):] {
			if m[1] == "" || e.InvolvedObject.Name == m[1] {
				e.Reason = ""
			}
		}
		return asCommand
	}
	fact, ok := message.Answer(l.Text)
	if !ok {
		return ""
	}
	c := s.command
	switch fact.Sign {
	case message.NoResources:
		empty := *c
		empty.namespace = phrase.Or(fact.Namespace, c.namespace)
		for _, kind := range c.kinds {
			if c.listsAll(kind) {
				s.list(kind, &empty, snapshot.Complete)
			}
		}
	case message.RolledOut, message.RolloutStalled:
		seen := rollout(fact)
		seen.place = s.place()
		s.see(seen, c)
	case message.NotFound:
		s.notFound = append(s.notFound, missingObject{kindCalled(fact.Kind), c.namespace, fact.Name})
	case message.NotStarted:
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fact.Name}}
		reason := fact.Key
		if strings.Contains(reason, " ") {
			reason = "ImagePullBackOff"
		}
		if setStatus(pod, reason, corev1.ContainerStatus{Name: fact.Container}); reason == "PodInitializing" {
			pod.Status = corev1.PodStatus{}
		}
		s.see(&parsedObject{object: pod, form: nameOnly, unknown: snapshot.Everything, place: s.place()}, c)
	default:
		return asCommand
	}
	return "kubectl's answer"
}
