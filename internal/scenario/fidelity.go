package scenario

// fidelityScenarios show that what is sent or shown is the message's own bytes.
var fidelityScenarios = []func(*world){}
