package ruletest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// Ago returns the time that long before Now, as in "12m".
func Ago(span string) metav1.Time {
	d, err := time.ParseDuration(span)
	utilruntime.Must(err)
	return metav1.NewTime(Now.Add(-d))
}

var relativeTime = regexp.MustCompile(`@(-?\d[\dhms]*)`)

// Builder is an object with its events. Its methods change it and return it.
type Builder struct {
	object kube.Object
	events []*corev1.Event
	logs   []snapshot.Log
}

// Object starts an object that is an hour old: "Secret db", or "Secret other/db". The fields are as for With.
func Object(kindAndName, fields string) *Builder {
	kind, name, _ := strings.Cut(kindAndName, " ")
	resource := cmp.Or(snapshot.ResourceFor("", kind), snapshot.AddOnCalled(kind))
	b := &Builder{object: resource.Blank()}
	if namespace, rest, qualified := strings.Cut(name, "/"); qualified {
		b.object.SetNamespace(namespace)
		name = rest
	} else if resource.Namespaced {
		b.object.SetNamespace(Namespace)
	}
	b.object.SetName(name)
	b.object.SetUID(types.UID("uid-" + name))
	b.object.SetCreationTimestamp(Ago("1h"))
	return b.With(fields)
}

// With sets fields, written as the inside of a YAML flow mapping in which @12m is that long ago.
func (b *Builder) With(fields string) *Builder {
	fields = relativeTime.ReplaceAllStringFunc(fields, func(span string) string { return strconv.Quote(Ago(span[1:]).Format(time.RFC3339)) })
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), b.object); err != nil {
		panic(fmt.Sprintf("%s: %v", fields, err))
	}
	return b
}

// Of gives the object a controller: "ReplicaSet web-1". A ReplicaSet's pod gets the label that names its Deployment.
func (b *Builder) Of(kindAndName string) *Builder {
	kind, name, _ := strings.Cut(kindAndName, " ")
	resource := snapshot.ResourceFor("", kind)
	b.object.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: resource.Group + "/v1", Kind: kind, Name: name, UID: types.UID("uid-" + name), Controller: ptr.To(true)}})
	if kind == "ReplicaSet" {
		b.With("metadata: {labels: {pod-template-hash: " + strconv.Quote(name[strings.LastIndex(name, "-")+1:]) + "}}")
	}
	return b
}

// Deleted marks the object as deleted that long ago, with a grace period in seconds.
func (b *Builder) Deleted(ago string, grace int64, finalizers ...string) *Builder {
	b.object.SetDeletionTimestamp(ptr.To(metav1.NewTime(Ago(ago).Add(time.Duration(grace) * time.Second))))
	b.object.SetDeletionGracePeriodSeconds(&grace)
	b.object.SetFinalizers(finalizers)
	return b
}

// Event adds an event that was last seen that long ago.
func (b *Builder) Event(ago, reason, message string) *Builder {
	ref := snapshot.RefOf(b.object)
	b.events = append(b.events, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: cmp.Or(ref.Namespace, metav1.NamespaceDefault), Name: fmt.Sprintf("%s.%d", ref.Name, len(b.events))},
		InvolvedObject: corev1.ObjectReference{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, UID: b.object.GetUID()},
		Reason:         reason, Message: message, Type: corev1.EventTypeWarning, Count: 5, FirstTimestamp: Ago(ago), LastTimestamp: Ago(ago),
	})
	return b
}

// Since says how long ago the last event was first seen.
func (b *Builder) Since(ago string) *Builder {
	b.events[len(b.events)-1].FirstTimestamp = Ago(ago)
	return b
}

// Once adds an event that is no warning, and was seen once, that long ago.
func (b *Builder) Once(ago, reason, message string) *Builder {
	e := b.Event(ago, reason, message).events[len(b.events)-1]
	e.Type, e.Count = corev1.EventTypeNormal, 1
	return b
}

// About adds such an event about a pod of the object's namespace that is not in the evidence.
func (b *Builder) About(pod, ago, reason, message string) *Builder {
	e := b.Once(ago, reason, message).events[len(b.events)-1]
	e.InvolvedObject = corev1.ObjectReference{Kind: "Pod", Namespace: e.Namespace, Name: pod, UID: types.UID("uid-" + pod)}
	return b
}

func (b *Builder) addTo(builder *snapshot.Builder) {
	builder.Add(b.object.DeepCopyObject().(kube.Object), snapshot.Provenance{})
	for _, e := range b.events {
		builder.Add(e.DeepCopy(), snapshot.Provenance{})
	}
	for _, log := range b.logs {
		builder.AddLog(log)
	}
}

// Node starts a Ready node with 2 CPUs.
func Node(name string) *Builder {
	return Object("Node "+name, fmt.Sprintf(`metadata: {labels: {kubernetes.io/hostname: %s}},
		status: {allocatable: {cpu: 2, memory: 4Gi, pods: 110}, conditions: [{type: Ready, status: "True", lastTransitionTime: @1h}]}`, name))
}

// NotReady gives a node's Ready condition that status since that long ago, and the taint that goes with it.
func (b *Builder) NotReady(status corev1.ConditionStatus, ago, message string) *Builder {
	node, taint := b.object.(*corev1.Node), corev1.TaintNodeNotReady
	if status == corev1.ConditionUnknown {
		taint = corev1.TaintNodeUnreachable
	}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastTransitionTime: Ago(ago), Message: message}}
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: taint, Effect: corev1.TaintEffectNoSchedule})
	return b
}

// Pod starts an unbound pod of that age with one container, "app".
func Pod(name, age string) *Builder {
	return Object("Pod "+name, "metadata: {creationTimestamp: @"+age+"}, spec: {containers: [{name: app, image: registry.test/app:1}]}, status: {phase: Pending}")
}

func (b *Builder) pod() *corev1.Pod { return b.object.(*corev1.Pod) }

// Condition sets a pod's condition as of that long ago, or of its creation if that is empty.
func (b *Builder) Condition(kind corev1.PodConditionType, status corev1.ConditionStatus, ago string) *Builder {
	condition := corev1.PodCondition{Type: kind, Status: status, LastTransitionTime: b.object.GetCreationTimestamp()}
	if ago != "" {
		condition.LastTransitionTime = Ago(ago)
	}
	conditions := slices.DeleteFunc(b.pod().Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	b.pod().Status.Conditions = append(conditions, condition)
	return b
}

// Refused gives the pod the scheduler's message.
func (b *Builder) Refused(message string) *Builder {
	b.Condition(corev1.PodScheduled, corev1.ConditionFalse, "")
	condition := &b.pod().Status.Conditions[len(b.pod().Status.Conditions)-1]
	condition.Reason, condition.Message = corev1.PodReasonUnschedulable, message
	return b
}

// On binds the pod, whose container is then being created.
func (b *Builder) On(node string) *Builder {
	b.pod().Spec.NodeName = node
	return b.Condition(corev1.PodScheduled, corev1.ConditionTrue, "").Condition(corev1.PodReady, corev1.ConditionFalse, "").State("state: {waiting: {reason: ContainerCreating}}")
}

// State replaces the status of the pod's container.
func (b *Builder) State(fields string) *Builder {
	b.pod().Status.ContainerStatuses = nil
	return b.With("status: {containerStatuses: [{name: app, " + fields + "}]}")
}

// Started is State for a pod that has its sandbox.
func (b *Builder) Started(fields string) *Builder {
	return b.With("status: {phase: Running, podIP: 10.0.0.1}").State(fields)
}

// Ready makes the pod ready. The fields, if any, are added to its container's status.
func (b *Builder) Ready(fields ...string) *Builder {
	return b.Started("ready: true, state: {running: {}}, "+strings.Join(fields, ", ")).
		Condition(corev1.ContainersReady, corev1.ConditionTrue, "").Condition(corev1.PodReady, corev1.ConditionTrue, "")
}

// Container sets fields of the pod's container.
func (b *Builder) Container(fields string) *Builder {
	return b.With("spec: {containers: [{" + fields + "}]}")
}

// Log gives a container a log, of both its present and its last run.
func (b *Builder) Log(container string, lines ...string) *Builder {
	for _, previous := range []bool{false, true} {
		b.logs = append(b.logs, snapshot.Log{Namespace: b.object.GetNamespace(), Pod: b.object.GetName(), Container: container, Previous: previous, Lines: lines})
	}
	return b
}
