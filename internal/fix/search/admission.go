package search

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
)

func (b *block) admission() moves {
	switch refusal := message.Admission(b.Refusals[0]); {
	case refusal.Cause == cause.ServiceAccountMissing:
		return b.serviceAccount(refusal.Name)
	case refusal.Cause == cause.ClassMissing && refusal.Kind == "PriorityClass":
		return b.priorityClass(refusal.Name)
	case refusal.Cause == cause.ClassMissing:
		return b.runtimeClass(refusal.Name)
	case refusal.Cause == cause.PodSecurityViolation:
		return b.security()
	case refusal.Cause == cause.LimitRangeViolation, refusal.Sign == message.RequestOverLimit:
		return b.withinLimits()
	case refusal.Sign == message.QuotaDemands:
		return b.stateResources(refusal.Name)
	case refusal.Sign == message.QuotaUsedUp:
		return slices.Concat(b.raiseQuota(refusal), b.withinQuota(refusal), b.oldPodsFirst(false), b.fewer(b.Ready))
	}
	return nil
}

func create(object kube.Object, c cost, format string, args ...any) move {
	return move{cost: c, key: snapshot.RefOf(object).String(), Change: fix.Change{Action: finding.CreateObject, Summary: fmt.Sprintf(format, args...), Create: []kube.Object{object}}}
}

func (b *block) serviceAccount(name string) (options moves) {
	namespace := b.Workload.Namespace
	if meant, found := nearmiss.Find(name, b.world.ServiceAccounts.Names(namespace)); found {
		options = append(options, b.spec(finding.CorrectName, slip, "account", func(spec *corev1.PodSpec) {
			if spec.ServiceAccountName = meant; spec.DeprecatedServiceAccount != "" {
				spec.DeprecatedServiceAccount = meant
			}
		}, "set serviceAccountName: %s in %s", meant, b.Workload))
	}
	return append(options, create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}, mild,
		"create ServiceAccount %q, and later give it whatever roles the program needs", name))
}

func (b *block) priorityClass(name string) (options moves) {
	set := func(name string) func(*corev1.PodSpec) {
		return func(spec *corev1.PodSpec) { spec.PriorityClassName = name }
	}
	if meant, found := nearmiss.Find(name, b.world.PriorityClasses.Names("")); found {
		options = append(options, b.spec(finding.CorrectName, slip, "priority", set(meant), "set priorityClassName: %s in %s", meant, b.Workload))
	}
	// Names with this prefix are reserved.
	if len(name) < 7 || name[:7] != "system-" {
		options = append(options, create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}}, mild,
			"create PriorityClass %q with value 0, which displaces nobody; choose a higher one if it is meant to", name))
	}
	return append(options, b.spec(finding.RemoveClass, loose, "priority", set(""), "remove priorityClassName from %s", b.Workload))
}

func (b *block) runtimeClass(name string) (options moves) {
	meant, _ := nearmiss.Find(name, b.world.RuntimeClasses.Names(""))
	for _, class := range b.world.RuntimeClasses.All() {
		if class.Handler == name {
			meant = class.Name
		}
	}
	if meant != "" {
		options = append(options, b.spec(finding.CorrectName, slip, "runtime", func(spec *corev1.PodSpec) { spec.RuntimeClassName = &meant }, "set runtimeClassName: %s in %s", meant, b.Workload))
	}
	return append(options, b.spec(finding.RemoveClass, unsafe, "runtime", func(spec *corev1.PodSpec) { spec.RuntimeClassName = nil },
		"remove runtimeClassName from %s, which loses whatever isolation or devices that runtime gives", b.Workload))
}

func (b *block) misnamedConfig() moves {
	ref := *b.Missing
	names := b.world.ConfigMaps.Names(ref.Namespace)
	if ref.Kind == "Secret" {
		names = b.world.Secrets.Names(ref.Namespace)
	}
	meant := ref
	if keys, known := b.world.ConfigKeys(ref); known && ref.Key != "" {
		meant.Key, _ = nearmiss.Find(ref.Key, keys)
		if meant.Key == "" {
			return nil
		}
		return moves{b.spec(finding.CorrectName, slip, ref.Name+"/"+ref.Key, func(spec *corev1.PodSpec) { ref.Replace(spec, meant) }, "refer to key %q of %s %q in %s", meant.Key, ref.Kind, ref.Name, b.Workload)}
	}
	if meant.Name, _ = nearmiss.Find(ref.Name, names); meant.Name == "" {
		return nil
	}
	return moves{b.spec(finding.CorrectName, slip, ref.Kind+ref.Name, func(spec *corev1.PodSpec) { ref.Replace(spec, meant) }, "refer to %s %q in %s", ref.Kind, meant.Name, b.Workload)}
}
