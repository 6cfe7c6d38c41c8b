package paste

import (
	"cmp"
	"strings"

	"github.com/whystuck/whystuck/internal/kube/message"
)

// kindsByKeys tells a description by keys of which only one kind has any. The first match counts.
var kindsByKeys = []struct {
	kind string
	keys []string
}{
	{"CronJob", []string{"Schedule", "Concurrency Policy", "Last Schedule Time"}},
	{"Job", []string{"Pods Statuses", "Parallelism", "Completions"}},
	{"DaemonSet", []string{"Desired Number of Nodes Scheduled", "Number of Nodes Misscheduled"}},
	{"Deployment", []string{"StrategyType", "NewReplicaSet", "OldReplicaSets"}},
	{"StatefulSet", []string{"Volume Claims", "Update Strategy"}},
	{"Node", []string{"Roles", "Taints", "Unschedulable", "Allocatable", "Non-terminated Pods", "Allocated resources"}},
	{"PersistentVolume", []string{"Reclaim Policy", "Claim", "Node Affinity"}},
	{"PersistentVolumeClaim", []string{"Used By", "Mounted By", "Volume", "StorageClass"}},
	{"StorageClass", []string{"IsDefaultClass", "Provisioner"}},
	{"PodDisruptionBudget", []string{"Allowed disruptions", "Min available", "Max unavailable"}},
	{"ServiceAccount", []string{"Image pull secrets", "Mountable secrets"}},
	{"PriorityClass", []string{"GlobalDefault"}},
	{"Service", []string{"TargetPort", "Endpoints"}},
}

// kind tells what is described, from the surest sign to the weakest. It is empty if nothing does.
func (d *description) kind() string {
	if d.top.has("API Version") {
		return d.top.get("Kind")
	}
	for _, known := range kindsByKeys {
		if d.top.has(known.keys...) {
			return known.kind
		}
	}
	conditions := strings.Join(d.top["Conditions"].lines(), " ")
	return cmp.Or(d.kindByStatus(conditions), d.kindByCommand(), d.kindByWeakSigns(conditions), d.kindByEvents())
}

func (d *description) kindByStatus(conditions string) string {
	replicas := d.top.get("Replicas")
	switch {
	case strings.Contains(replicas, "updated"), strings.Contains(conditions, "Progressing"):
		return "Deployment"
	case strings.Contains(replicas, "total"):
		return "StatefulSet"
	case replicas != "" && d.command.kind() != "ReplicationController":
		return "ReplicaSet"
	case strings.Contains(conditions, "Pressure"), strings.Contains(conditions, "Kubelet"):
		return "Node"
	case d.top.has("Node", "QoS Class", "IP") && !d.top.has("Type"):
		return "Pod"
	}
	return ""
}

// kindByCommand is empty if the command was about another object. describe takes the start of a name.
func (d *description) kindByCommand() string {
	name := d.top.get("Name")
	isAsked := name == "" || strings.HasPrefix(name, d.command.nameOf(""))
	if d.command.verb == "describe" && isAsked {
		return d.command.kind()
	}
	return ""
}

func (d *description) kindByWeakSigns(conditions string) string {
	status := d.top.get("Status")
	isClusterScoped := !d.top.has("Namespace", "Containers")
	switch {
	case status == "Active", strings.Contains(conditions, "Namespace"), status == "Terminating" && isClusterScoped:
		return "Namespace"
	case d.top.has(quotaKey):
		return "ResourceQuota"
	case d.top.has(limitsKey):
		return "LimitRange"
	case d.top.has("Data") && d.top.has("Type"):
		return "Secret"
	case d.top.has("Data"):
		return "ConfigMap"
	case d.top.has("Pod Template"):
		return "ReplicaSet"
	case len(d.containers) > 0, status != "", strings.Contains(conditions, "PodScheduled"):
		return "Pod"
	case d.top.has("Node-Selectors", "Tolerations", "Controlled By", "Reason"):
		return "Pod"
	}
	return ""
}

func (d *description) kindByEvents() string {
	for _, e := range d.events {
		if kind := message.InvolvedKind(e.Reason); kind != "" {
			return kind
		}
	}
	return ""
}
