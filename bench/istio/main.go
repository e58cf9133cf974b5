// Builds a client for every API group of Istio, and prints a resource as JSON.
package main

import (
	"encoding/json"
	"fmt"
	"log"

	networking "istio.io/client-go/pkg/apis/networking/v1"
	"istio.io/client-go/pkg/clientset/versioned"
	"k8s.io/client-go/rest"
)

func main() {
	clients, err := versioned.NewForConfig(&rest.Config{Host: "http://127.0.0.1:8080"})
	if err != nil {
		log.Fatal(err)
	}
	service := &networking.VirtualService{}
	service.Spec.Hosts = []string{"reviews"}
	text, err := json.Marshal(&service.Spec)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(clients.NetworkingV1().RESTClient().Get().Resource("virtualservices").URL(), string(text))
}
