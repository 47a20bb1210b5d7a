package scenario

// secrecyScenarios show that nothing reaches those who may not see it.
var secrecyScenarios = []func(*world){}
