package affinity_test

import (
	"fmt"
	"log"

	"github.com/freshet-go/freshet/affinity"
)

func Example() {
	type Server struct{ Name, Site string }
	servers := []Server{{"a", "main"}, {"b", "main"}, {"c", "spare"}}

	nodes, err := affinity.New(servers, affinity.Config[Server]{
		HashID:       func(s Server) string { return s.Name },
		BackupFilter: func(s Server) bool { return s.Site == "spare" },
	})
	if err != nil {
		log.Fatal(err)
	}
	partition := nodes.Partition("order-1")
	primary, _ := nodes.Primary(partition)
	fmt.Println(partition, primary.Site, nodes.Backups(partition, 1))
	// Output: 1310 main [{c spare}]
}
