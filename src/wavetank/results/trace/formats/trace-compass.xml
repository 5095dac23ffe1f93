<?xml version="1.0" encoding="UTF-8"?>
<!-- Two views of wavetank's CTF trace for Trace Compass. Import this file under
     "Manage XML analyses", in the menu of a project's Traces folder. -->
<tmfxml xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
        xsi:noNamespaceSchemaLocation="xmlDefinition.xsd">

  <stateProvider id="wavetank.calls" version="1">
    <head>
      <traceType id="org.eclipse.linuxtools.lttng2.ust.tracetype"/>
      <traceType id="org.eclipse.linuxtools.tmf.ui.type.ctf"/>
      <label value="wavetank calls"/>
    </head>
    <location id="stack">
      <stateAttribute type="constant" value="threads"/>
      <stateAttribute type="eventField" value="context._vtid"/>
    </location>
    <location id="range">
      <stateAttribute type="constant" value="ranges"/>
      <stateAttribute type="eventField" value="name"/>
    </location>
    <eventHandler eventName="hsa_runtime:function_entry">
      <stateChange>
        <stateAttribute type="location" value="stack"/>
        <stateValue type="eventField" value="name" stack="push"/>
      </stateChange>
    </eventHandler>
    <eventHandler eventName="hsa_runtime:function_exit">
      <stateChange>
        <stateAttribute type="location" value="stack"/>
        <stateValue type="eventField" value="name" stack="pop"/>
      </stateChange>
    </eventHandler>
    <eventHandler eventName="wavetank:ioctl_entry">
      <stateChange>
        <stateAttribute type="location" value="stack"/>
        <stateValue type="eventField" value="name" stack="push"/>
      </stateChange>
    </eventHandler>
    <eventHandler eventName="wavetank:ioctl_exit">
      <stateChange>
        <stateAttribute type="location" value="stack"/>
        <stateValue type="eventField" value="name" stack="pop"/>
      </stateChange>
    </eventHandler>
    <eventHandler eventName="roctx:range_begin">
      <stateChange>
        <stateAttribute type="location" value="range"/>
        <stateValue type="eventField" value="name"/>
      </stateChange>
    </eventHandler>
    <eventHandler eventName="roctx:range_end">
      <stateChange>
        <stateAttribute type="location" value="range"/>
        <stateValue type="null"/>
      </stateChange>
    </eventHandler>
  </stateProvider>

  <timeGraphView id="wavetank.calls.view">
    <head>
      <analysis id="wavetank.calls"/>
      <label value="wavetank call stacks"/>
    </head>
    <entry path="ranges/*" displayText="true">
      <display type="self"/>
    </entry>
    <entry path="threads/*">
      <entry path="*" displayText="true">
        <display type="self"/>
      </entry>
    </entry>
  </timeGraphView>

  <stateProvider id="wavetank.queues" version="1">
    <head>
      <traceType id="org.eclipse.linuxtools.lttng2.ust.tracetype"/>
      <traceType id="org.eclipse.linuxtools.tmf.ui.type.ctf"/>
      <label value="wavetank queues"/>
    </head>
    <location id="queue">
      <stateAttribute type="constant" value="queues"/>
      <stateAttribute type="eventField" value="queue_id"/>
    </location>
    <eventHandler eventName="hsa_runtime:queue_created">
      <stateChange>
        <stateAttribute type="location" value="queue"/>
        <stateAttribute type="constant" value="state"/>
        <stateValue type="string" value="idle"/>
      </stateChange>
    </eventHandler>
    <eventHandler eventName="hsa_runtime:aql_kernel_dispatch_packet_submitted">
      <stateChange>
        <stateAttribute type="location" value="queue"/>
        <stateAttribute type="constant" value="kernels"/>
        <stateAttribute type="eventField" value="kernel_name"/>
        <stateValue type="string" value="submitted"/>
      </stateChange>
    </eventHandler>
    <eventHandler eventName="hsa_runtime:kernel_start">
      <stateChange>
        <stateAttribute type="location" value="queue"/>
        <stateAttribute type="constant" value="state"/>
        <stateValue type="eventField" value="kernel_name"/>
      </stateChange>
      <stateChange>
        <stateAttribute type="location" value="queue"/>
        <stateAttribute type="constant" value="kernels"/>
        <stateAttribute type="eventField" value="kernel_name"/>
        <stateValue type="string" value="running"/>
      </stateChange>
    </eventHandler>
    <eventHandler eventName="hsa_runtime:kernel_end">
      <stateChange>
        <stateAttribute type="location" value="queue"/>
        <stateAttribute type="constant" value="state"/>
        <stateValue type="string" value="idle"/>
      </stateChange>
      <stateChange>
        <stateAttribute type="location" value="queue"/>
        <stateAttribute type="constant" value="kernels"/>
        <stateAttribute type="eventField" value="kernel_name"/>
        <stateValue type="null"/>
      </stateChange>
    </eventHandler>
    <eventHandler eventName="wavetank:copy_start">
      <stateChange>
        <stateAttribute type="location" value="queue"/>
        <stateAttribute type="constant" value="state"/>
        <stateValue type="eventField" value="name"/>
      </stateChange>
    </eventHandler>
    <eventHandler eventName="wavetank:copy_end">
      <stateChange>
        <stateAttribute type="location" value="queue"/>
        <stateAttribute type="constant" value="state"/>
        <stateValue type="string" value="idle"/>
      </stateChange>
    </eventHandler>
    <eventHandler eventName="hsa_runtime:queue_destroyed">
      <stateChange>
        <stateAttribute type="location" value="queue"/>
        <stateAttribute type="constant" value="state"/>
        <stateValue type="null"/>
      </stateChange>
    </eventHandler>
  </stateProvider>

  <timeGraphView id="wavetank.queues.view">
    <head>
      <analysis id="wavetank.queues"/>
      <label value="wavetank queues"/>
    </head>
    <entry path="queues/*" displayText="true">
      <display type="constant" value="state"/>
      <entry path="kernels/*" displayText="true">
        <display type="self"/>
      </entry>
    </entry>
  </timeGraphView>
</tmfxml>
