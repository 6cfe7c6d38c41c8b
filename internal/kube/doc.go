// Package kube says what the objects of Kubernetes mean: the state of a pod or a container, what the kinds of
// workload have in common, and how volumes and PodDisruptionBudgets behave. It looks at single objects, and
// uses Kubernetes' own function where there is one.
package kube
