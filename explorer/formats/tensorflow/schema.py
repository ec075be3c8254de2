"""The parts of TensorFlow's protobuf schema that the reader uses.

The messages have their own descriptor pool, so that they do not clash with TensorFlow's if that is imported too.
"""

from __future__ import annotations

import functools
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_TYPES = """INVALID FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8 QINT32 BFLOAT16 QINT16
    QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64 FLOAT8_E5M2 FLOAT8_E4M3FN FLOAT8_E4M3FNUZ
    FLOAT8_E4M3B11FNUZ FLOAT8_E5M2FNUZ INT4 UINT4 INT2 UINT2 FLOAT4_E2M1FN"""
TYPE_NAMES = dict(enumerate(_TYPES.split()))
REFERENCE = 100
"""The number of a reference type is that of its base type plus this."""

# Each field is number:name:type, with a star if it repeats. A map is written as the list of pairs that it is stored as.
_MESSAGES = {
    "Dim": "1:size:int64 2:name:string",
    "Shape": "2:dim:Dim* 3:unknown_rank:bool",
    "Tensor": """1:dtype:DataType 2:tensor_shape:Shape 3:version_number:int32 4:tensor_content:bytes 5:float_val:float*
        6:double_val:double* 7:int_val:int32* 8:string_val:bytes* 9:scomplex_val:float* 10:int64_val:int64*
        11:bool_val:bool* 12:dcomplex_val:double* 13:half_val:int32* 16:uint32_val:uint32* 17:uint64_val:uint64*
        18:float8_val:bytes""",
    "List": """2:s:bytes* 3:i:int64* 4:f:float* 5:b:bool* 6:type:DataType* 7:shape:Shape* 8:tensor:Tensor*
        9:func:FunctionName*""",
    "Attribute": """1:list:List 2:s:bytes 3:i:int64 4:f:float 5:b:bool 6:type:DataType 7:shape:Shape 8:tensor:Tensor
        9:placeholder:string 10:func:FunctionName""",
    "NamedAttribute": "1:key:string 2:value:Attribute",
    "FunctionName": "1:name:string 2:attr:NamedAttribute*",
    "Node": "1:name:string 2:op:string 3:input:string* 4:device:string 5:attr:NamedAttribute*",
    "Argument": "1:name:string 3:type:DataType 4:type_attr:string 5:number_attr:string 6:type_list_attr:string",
    "Op": "1:name:string 2:input_arg:Argument* 3:output_arg:Argument*",
    "Pair": "1:key:string 2:value:string",
    "Function": "1:signature:Op 3:node_def:Node* 4:ret:Pair*",
    "Library": "1:function:Function*",
    "Versions": "1:producer:int32",
    "Graph": "1:node:Node* 2:library:Library 3:version:int32 4:versions:Versions 5:debug_info:DebugInfo",
    "Line": "1:file_index:int32 2:line:int32 5:code:string",
    "Trace": "1:file_line_cols:Line* 2:frame_id:fixed64*",
    "NamedTrace": "1:key:string 2:value:Trace",
    "NumberedLine": "1:key:fixed64 2:value:Line",
    "NumberedTrace": "1:key:fixed64 2:value:Trace",
    "TraceNumber": "1:key:string 2:value:fixed64",
    "DebugInfo": """1:files:string* 2:traces:NamedTrace* 4:frames_by_id:NumberedLine* 5:name_to_trace_id:TraceNumber*
        6:traces_by_id:NumberedTrace*""",
    "Ops": "1:op:Op*",
    "MetaInfo": "2:stripped_op_list:Ops 4:tags:string* 5:tensorflow_version:string",
    "Saver": "1:filename_tensor_name:string 3:restore_op_name:string",
    "TensorInfo": "1:name:string 2:dtype:DataType 3:tensor_shape:Shape",
    "NamedTensorInfo": "1:key:string 2:value:TensorInfo",
    "Signature": "1:inputs:NamedTensorInfo* 2:outputs:NamedTensorInfo*",
    "NamedSignature": "1:key:string 2:value:Signature",
    "NodeList": "1:value:string*",
    "Any": "1:type_url:string 2:value:bytes 1000:AssetFileDef:Asset",  # the last is only for text that spells it out
    "AnyList": "1:value:Any*",
    "Collection": "1:node_list:NodeList 5:any_list:AnyList",
    "NamedCollection": "1:key:string 2:value:Collection",
    "Asset": "1:tensor_info:TensorInfo 2:filename:string",
    "Unread": "",
    "Objects": "1:nodes:Unread* 2:concrete_functions:Unread*",
    "MetaGraph": """1:meta_info_def:MetaInfo 2:graph_def:Graph 3:saver_def:Saver 4:collection_def:NamedCollection*
        5:signature_def:NamedSignature* 6:asset_file_def:Asset* 7:object_graph_def:Objects""",
    "SavedModel": "1:saved_model_schema_version:int64 2:meta_graphs:MetaGraph*",
    "BundleHeader": "1:num_shards:int32 2:endianness:int32",
    "Extent": "1:start:int64 2:length:int64",
    "Slice": "1:extent:Extent*",
    "BundleEntry": (
        "1:dtype:DataType 2:shape:Shape 3:shard_id:int32 4:offset:int64 5:size:int64 6:crc32c:fixed32 7:slices:Slice*"
    ),
    "BytesList": "1:value:bytes*",
    "FloatList": "1:value:float*",
    "Int64List": "1:value:int64*",
    "Feature": "1:bytes_list:BytesList 2:float_list:FloatList 3:int64_list:Int64List",
    "NamedFeature": "1:key:bytes 2:value:Feature",
    "Features": "1:feature:NamedFeature*",
    "Example": "1:features:Features",
}

_Field = descriptor_pb2.FieldDescriptorProto


@functools.cache
def _pool() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="tensorflow.proto")
    types = file.enum_type.add(name="DataType")
    for number, name in TYPE_NAMES.items():
        types.value.add(name=f"DT_{name}", number=number)
        types.value.add(name=f"DT_{name}_REF", number=number + REFERENCE)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for tag, label, kind in (field.split(":") for field in fields.split()):
            count = _Field.LABEL_REPEATED if kind.endswith("*") else _Field.LABEL_OPTIONAL
            field, kind = message.field.add(name=label, number=int(tag), label=count), kind.rstrip("*")
            if kind.islower():
                field.type = getattr(_Field, f"TYPE_{kind.upper()}")
            else:
                field.type = _Field.TYPE_ENUM if kind == "DataType" else _Field.TYPE_MESSAGE
                field.type_name = f".{kind}"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


def new(name: str) -> Any:
    """An empty message of that type."""
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(name))()
