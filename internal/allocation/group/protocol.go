package group

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
)

// protocolVersion changes when older members must not read the data below.
// Adding a field does not call for that.
const protocolVersion = 1

// subscriptionData is the user data of a member's subscription. It names tasks by their rank in the layout.
type subscriptionData struct {
	Version int    `json:"version"`
	Layout  string `json:"layout"`
	Stores  string `json:"stores,omitempty"`
	// Nonce makes every join differ from the last, which makes it a rebalance.
	Nonce     string        `json:"nonce"`
	Process   string        `json:"process"`
	HashID    string        `json:"hashId,omitempty"`
	Backup    bool          `json:"backup,omitzero"`
	Address   string        `json:"address,omitempty"`
	Capacity  int           `json:"capacity"`
	Warm      []int         `json:"warm,omitempty"`
	Positions map[int]int64 `json:"positions,omitempty"`
}

// assignmentData is the user data of a member's assignment, whose partitions are those of its active tasks.
type assignmentData struct {
	Version int    `json:"version"`
	Layout  string `json:"layout"`
	Stores  string `json:"stores,omitempty"`
	// Nonce repeats the subscription's.
	Nonce    string `json:"nonce"`
	Standby  []int  `json:"standby,omitempty"`
	Warming  []int  `json:"warming,omitempty"`
	Incoming []int  `json:"incoming,omitempty"`
	// Tasks names the member's tasks, for tools that do not have the topology.
	Tasks []Assigned `json:"tasks,omitempty"`
	// Hosts is the same for every member.
	Hosts []hostData `json:"hosts,omitempty"`
}

// hostData is where a member is reached, and its tasks.
type hostData struct {
	Address string `json:"address,omitempty"`
	Active  []int  `json:"active"`
	Standby []int  `json:"standby,omitempty"`
}

func encode(data any) []byte {
	text, _ := json.Marshal(data, jsontext.AllowInvalidUTF8(true)) // nothing else in it can fail
	return text
}
