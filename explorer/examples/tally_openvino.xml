<?xml version="1.0"?>
<!-- A running total that outlives a call, with ReadValue and Assign. -->
<net name="tally" version="11">
  <layers>
    <layer id="0" name="x" type="Parameter" version="opset1">
      <data shape="1" element_type="f32"/>
      <output><port id="0" precision="FP32" names="x"><dim>1</dim></port></output>
    </layer>
    <!-- A ReadValue's input is what it gives while nothing is stored. -->
    <layer id="1" name="read" type="ReadValue" version="opset6">
      <data variable_id="total" variable_type="f32" variable_shape="1"/>
      <input><port id="0"><dim>1</dim></port></input>
      <output><port id="1" precision="FP32" names="before"><dim>1</dim></port></output>
    </layer>
    <layer id="2" name="add" type="Add" version="opset1">
      <input><port id="0"><dim>1</dim></port><port id="1"><dim>1</dim></port></input>
      <output><port id="2" precision="FP32" names="y"><dim>1</dim></port></output>
    </layer>
    <layer id="3" name="write" type="Assign" version="opset6">
      <data variable_id="total"/>
      <input><port id="0"><dim>1</dim></port></input>
      <output><port id="1" precision="FP32"><dim>1</dim></port></output>
    </layer>
    <layer id="4" name="y_result" type="Result" version="opset1"><input><port id="0"><dim>1</dim></port></input></layer>
    <layer id="5" name="opening" type="Parameter" version="opset1">
      <data shape="1" element_type="f32"/>
      <output><port id="0" precision="FP32" names="opening"><dim>1</dim></port></output>
    </layer>
  </layers>
  <edges>
    <edge from-layer="5" from-port="0" to-layer="1" to-port="0"/>
    <edge from-layer="1" from-port="1" to-layer="2" to-port="0"/>
    <edge from-layer="0" from-port="0" to-layer="2" to-port="1"/>
    <edge from-layer="2" from-port="2" to-layer="3" to-port="0"/>
    <edge from-layer="2" from-port="2" to-layer="4" to-port="0"/>
  </edges>
</net>
