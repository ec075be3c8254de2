<?xml version="1.0"?>
<!-- while x < limit: x = x + x, as an OpenVINO Loop with its port map. -->
<!-- The trip count is an input here, since a constant would need a .bin file. -1 means no limit. -->
<net name="doubling" version="11">
  <layers>
    <layer id="0" name="x" type="Parameter" version="opset1">
      <data shape="" element_type="f32"/>
      <output><port id="0" precision="FP32" names="x"/></output>
    </layer>
    <layer id="1" name="limit" type="Parameter" version="opset1">
      <data shape="" element_type="f32"/>
      <output><port id="0" precision="FP32" names="limit"/></output>
    </layer>
    <layer id="2" name="trips" type="Parameter" version="opset1">
      <data shape="" element_type="i64"/>
      <output><port id="0" precision="I64" names="trips"/></output>
    </layer>
    <layer id="3" name="first_test" type="Less" version="opset1">
      <input><port id="0"/><port id="1"/></input>
      <output><port id="2" precision="BOOL" names="start"/></output>
    </layer>
    <layer id="4" name="loop" type="Loop" version="opset5">
      <input><port id="0"/><port id="1"/><port id="2"/><port id="3"/></input>
      <output><port id="4" precision="FP32" names="y"/></output>
      <port_map>
        <input external_port_id="2" internal_layer_id="0"/>
        <input external_port_id="3" internal_layer_id="1"/>
        <output external_port_id="4" internal_layer_id="4"/>
        <output external_port_id="-1" internal_layer_id="5" purpose="execution_condition"/>
      </port_map>
      <back_edges>
        <edge from-layer="4" to-layer="0"/>
      </back_edges>
      <body>
        <layers>
          <layer id="0" name="now" type="Parameter" version="opset1">
            <data shape="" element_type="f32"/>
            <output><port id="0" precision="FP32" names="now"/></output>
          </layer>
          <layer id="1" name="bound" type="Parameter" version="opset1">
            <data shape="" element_type="f32"/>
            <output><port id="0" precision="FP32" names="bound"/></output>
          </layer>
          <layer id="2" name="double" type="Add" version="opset1">
            <input><port id="0"/><port id="1"/></input>
            <output><port id="2" precision="FP32" names="next"/></output>
          </layer>
          <layer id="3" name="test" type="Less" version="opset1">
            <input><port id="0"/><port id="1"/></input>
            <output><port id="2" precision="BOOL" names="again"/></output>
          </layer>
          <layer id="4" name="next_result" type="Result" version="opset1"><input><port id="0"/></input></layer>
          <layer id="5" name="again_result" type="Result" version="opset1"><input><port id="0"/></input></layer>
        </layers>
        <edges>
          <edge from-layer="0" from-port="0" to-layer="2" to-port="0"/>
          <edge from-layer="0" from-port="0" to-layer="2" to-port="1"/>
          <edge from-layer="2" from-port="2" to-layer="3" to-port="0"/>
          <edge from-layer="1" from-port="0" to-layer="3" to-port="1"/>
          <edge from-layer="2" from-port="2" to-layer="4" to-port="0"/>
          <edge from-layer="3" from-port="2" to-layer="5" to-port="0"/>
        </edges>
      </body>
    </layer>
    <layer id="5" name="y_result" type="Result" version="opset1"><input><port id="0"/></input></layer>
  </layers>
  <edges>
    <edge from-layer="0" from-port="0" to-layer="3" to-port="0"/>
    <edge from-layer="1" from-port="0" to-layer="3" to-port="1"/>
    <edge from-layer="2" from-port="0" to-layer="4" to-port="0"/>
    <edge from-layer="3" from-port="2" to-layer="4" to-port="1"/>
    <edge from-layer="0" from-port="0" to-layer="4" to-port="2"/>
    <edge from-layer="1" from-port="0" to-layer="4" to-port="3"/>
    <edge from-layer="4" from-port="4" to-layer="5" to-port="0"/>
  </edges>
</net>
