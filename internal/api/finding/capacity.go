package finding

// MaxCapacities is the most entries that a finding's Capacity has.
const MaxCapacities = 12

// Capacity is a resource of which one node or quota has too little.
type Capacity struct {
	// Of is the Node or the ResourceQuota.
	Of       Ref    `json:"of"`
	Resource string `json:"resource"`
	// Total is the node's allocatable amount or the quota's limit, and Used what others have requested of it.
	Total Amount `json:"total"`
	Used  Amount `json:"used"`
	Free  Amount `json:"free"`
	// Requested is what one more pod asks for, and Short how much would have to be freed for it.
	Requested Amount `json:"requested"`
	Short     Amount `json:"short"`
}

// Amount is a quantity as a number of cores, bytes or things, and as Kubernetes writes it.
type Amount struct {
	Value float64 `json:"value"`
	Text  string  `json:"text"`
}
