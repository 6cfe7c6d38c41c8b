package fix

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
)

// Commands returns what to run, in order. It is empty if an object has no name that a cluster would accept.
func (p *Plan) Commands(k kubectl.Writer) []string {
	var prerequisites, workloads, nodes []string
	for _, object := range p.created() {
		prerequisites = append(prerequisites, createCommand(k, object))
	}
	for _, e := range p.clusterEdits() {
		switch {
		case p.isWorkload(e.ref):
			workloads = append(workloads, e.commands(k)...)
		case e.ref.Kind == "Node":
			nodes = append(nodes, e.commands(k)...)
		default:
			prerequisites = append(prerequisites, e.commands(k)...)
		}
	}
	for _, ref := range p.toDelete {
		workloads = append(workloads, k.On("delete", ref, "--ignore-not-found"))
	}

	// Controllers act between two commands, so a template changes before anything
	// lets more of its old pods in, or opens a node to them.
	commands := slices.Concat(prerequisites, workloads, nodes)
	if len(p.rollingOut()) > 0 {
		commands = slices.Concat(workloads, prerequisites, nodes)
	}
	for _, cronJob := range p.toRerun {
		commands = append(commands, k.Create("job", cronJob.Namespace, p.rerunName(cronJob), "--from=cronjob/"+cronJob.Name))
	}
	for _, ref := range p.toWake {
		commands = append(commands, k.On("annotate", ref, "--overwrite", "whystuck/nudge="+p.Stamp))
	}
	if slices.Contains(commands, "") {
		return nil
	}
	return commands
}

// rerunName stays within the 63 characters of a Job's name.
func (p *Plan) rerunName(cronJob finding.Ref) string {
	stem := strings.TrimRight(cronJob.Name[:min(len(cronJob.Name), 40)], "-.")
	return stem + "-retry-" + strings.ToLower(p.Stamp)
}

func createCommand(k kubectl.Writer, object kube.Object) string {
	switch o := object.(type) {
	case *corev1.ServiceAccount:
		return k.Create("serviceaccount", o.Namespace, o.Name)
	case *schedulingv1.PriorityClass:
		return k.Create("priorityclass", "", o.Name, "--value="+strconv.Itoa(int(o.Value)))
	}
	return ""
}

func (e *edit) commands(k kubectl.Writer) []string {
	if e.recreate {
		return []string{e.recreateCommand(k)}
	}
	patch := k.On("patch", e.ref, "-p", kubectl.JSON(e.patch))
	switch after := e.after.(type) {
	case *corev1.Node:
		return nodeCommands(k, e.before.(*corev1.Node), after)
	case *corev1.ResourceQuota:
		return append([]string{patch}, waitForQuota(k, e.before.(*corev1.ResourceQuota), after)...)
	}
	return []string{patch}
}

// recreateCommand sends the object from the server back to the server, so that fields which are not in the evidence survive.
func (e *edit) recreateCommand(k kubectl.Writer) string {
	read := k.On("get", e.ref, "-o", "json")
	if read == "" {
		return ""
	}
	changes := diff(e.before, withoutGeneratedFields(e.after))
	patch := k.Command("", "patch", "--local", "-f", "-", "-o", "json", "-p", kubectl.JSON(changes))
	replace := k.Command(e.ref.Namespace, "replace", "--force", "-f", "-")
	return read + " | " + patch + " | " + replace
}

// withoutGeneratedFields strips an object of what the API server and controllers gave it, and that its successor must not have.
func withoutGeneratedFields(object kube.Object) kube.Object {
	object = snapshot.Copy(object)
	switch o := object.(type) {
	case *batchv1.Job:
		if !ptr.Deref(o.Spec.ManualSelector, false) {
			o.Spec.Selector = nil
			for _, key := range []string{batchv1.ControllerUidLabel, "controller-uid"} {
				delete(o.Labels, key)
				delete(o.Spec.Template.Labels, key)
			}
		}
	case *corev1.PersistentVolumeClaim:
		delete(o.Annotations, volumehelpers.AnnStorageProvisioner)
		delete(o.Annotations, volumehelpers.AnnBetaStorageProvisioner)
		delete(o.Annotations, volumehelpers.AnnSelectedNode)
	}
	return object
}

// waitForQuota waits for the quota's controller to write the status, which is what admission goes by.
func waitForQuota(k kubectl.Writer, before, after *corev1.ResourceQuota) []string {
	for _, name := range kube.ResourceNames(after.Spec.Hard) {
		amount := after.Spec.Hard[name]
		if amount.Equal(before.Spec.Hard[name]) {
			continue
		}
		path := ".status.hard." + strings.ReplaceAll(string(name), ".", `\.`)
		return []string{k.On("wait", snapshot.RefOf(before), fmt.Sprintf("--for=jsonpath={%s}=%s", path, amount.String()))}
	}
	return nil
}

// nodeCommands avoids a patch, which would replace all the taints with those in the evidence.
func nodeCommands(k kubectl.Writer, before, after *corev1.Node) (commands []string) {
	ref := snapshot.RefOf(before)
	for _, key := range slices.Sorted(maps.Keys(after.Labels)) {
		if value, had := before.Labels[key]; !had || value != after.Labels[key] {
			commands = append(commands, k.On("label", ref, "--overwrite", key+"="+after.Labels[key]))
		}
	}
	for _, taint := range before.Spec.Taints {
		stays := slices.ContainsFunc(after.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
		// The taint of a cordon goes with the uncordon.
		if !stays && taint.Key != corev1.TaintNodeUnschedulable {
			commands = append(commands, k.On("taint", ref, taint.Key+":"+string(taint.Effect)+"-"))
		}
	}
	if before.Spec.Unschedulable != after.Spec.Unschedulable {
		commands = append(commands, k.On("uncordon", ref))
	}
	return commands
}
